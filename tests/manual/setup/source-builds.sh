# A deployed stack, and source whose only dependency is a local wheel, so the build needs no network.
sed 's/Greeter/Api/g' "$REPO/infra/examples/hello/template.yaml" > template.yaml
hotdrop push template.yaml --target orders
DROP_BUCKET=hotdrop-drop-000000000000-us-east-1

mkdir -p api wheel/greeting-1.0.dist-info
echo 'WORD = "hello"' > wheel/greeting.py
printf 'Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n' > wheel/greeting-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > wheel/greeting-1.0.dist-info/WHEEL
touch wheel/greeting-1.0.dist-info/RECORD
(cd wheel && zip -qr ../api/greeting-1.0-py3-none-any.whl .)
printf -- '--no-index\n./greeting-1.0-py3-none-any.whl\n' > api/requirements.txt
printf 'import greeting\ndef handler(event, context): return greeting.WORD\n' > api/index.py

# A reader waits for the build before looking at the history. This also fails if the build fails.
aws() {
  command aws "$@"
  until [[ $(hotdrop history orders) == *'succeeded (hotswap)'* ]]; do
    [[ $(hotdrop history orders) != *failed* ]]
    sleep 0.5
  done
}
