# The stack `orders` has a good release and then a bad one. `Greeter.zip` holds the fix.
package() {
    echo "def handler(event, context): return {'greeting': $1}" > index.py
    python -m zipfile -c Greeter.zip index.py
}
cp "$REPO/infra/examples/hello/template.yaml" .
hotdrop push template.yaml --target orders --meta commit=5be1c0f --meta ref=main --meta actor=ana
GOOD_RELEASE=$(hotdrop status orders --json | python -c 'import json, sys; print(json.load(sys.stdin)["release"])')
package "event['name']"
hotdrop push Greeter.zip --target orders --meta commit=91d04a7 --meta ref=main --meta actor=ana
package "event.get('name', 'hello')"
