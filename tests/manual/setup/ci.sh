EXAMPLES=$REPO/infra/examples/github-actions
