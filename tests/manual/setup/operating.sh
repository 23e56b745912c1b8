# The stack `orders` has written a log line, and is blocked because its state was overwritten.
sed 's/^\( *\)return {"greeting".*/\1print("greeting a caller")\n&/' "$REPO/infra/examples/hello/template.yaml" > template.yaml
hotdrop push template.yaml --target orders
eval "$(hotdrop outputs orders --format env)"
aws lambda invoke --function-name "$Greeter" /dev/null
echo damaged | aws s3 cp - s3://hotdrop-state-000000000000-us-east-1/targets/stacks/orders/state.json
