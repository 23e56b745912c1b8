# The README is read in a checkout.
mkdir infra
cp -r "$REPO/infra/examples" infra
