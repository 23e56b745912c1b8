# Three projects, and shell functions that replace their build tools.
other_tools() { python "$REPO/tests/manual/setup/other_tools.py" "$@"; }

mkdir orders shop billing
cp -R "$REPO"/tests/apps/sam/{src,template.yaml} orders
cp -R "$REPO"/tests/apps/cdk/{src,app.js,cdk.json} shop
echo 'service: billing' > billing/serverless.yml
other_tools cdk-bootstrap

sam() { mkdir -p .aws-sam && cp -R "$REPO/tests/apps/sam/out-b" .aws-sam/build; }
cdk() { cp -R "$REPO/tests/apps/cdk/out-a" cdk.out; }
serverless() { other_tools serverless-package; }
