# The stack `orders` is deployed, and `$FUNCTION` is the name of its function.
hotdrop push "$REPO/infra/examples/hello/template.yaml" --target orders
FUNCTION=$(hotdrop outputs orders --format env | grep '^Greeter=' | cut -d: -f7)
