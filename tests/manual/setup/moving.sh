# The projects of projects.md and a Terraform function, each deployed by its own tool.
source "$REPO/tests/manual/setup/projects.sh"
cat > orders/samconfig.toml <<'TOML'
version = 0.1

[prod.deploy.parameters]
stack_name = "orders-prod"
TOML
mkdir -p thumbnails/src
echo 'def handler(event, context): return "new"' > thumbnails/src/index.py
(cd thumbnails/src && zip -q ../thumbnails.zip index.py)
other_tools sam-deploy cdk-deploy serverless-deploy create-thumbnails

terraform() { :; }
