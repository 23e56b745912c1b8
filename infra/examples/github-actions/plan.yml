# Copy this to .github/workflows/ in your application's repository.
# hotdrop's docs/ci.md makes the role, and lists the variables.
name: Plan

on:
  pull_request:
    branches: [main]

permissions:
  contents: read
  id-token: write
  pull-requests: write

concurrency:
  group: plan-orders-${{ github.event.number }}
  cancel-in-progress: true

jobs:
  plan:
    # A fork's job gets no token for AWS.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Get hotdrop
        working-directory: ${{ runner.temp }}
        env:
          URL: ${{ vars.HOTDROP_ARCHIVE_URL }}
          SHA256: ${{ vars.HOTDROP_ARCHIVE_SHA256 }}
        run: |
          curl --fail --silent --show-error --location --output hotdrop.tar.gz "$URL"
          echo "$SHA256  hotdrop.tar.gz" | sha256sum --check
          mkdir hotdrop
          tar -xzf hotdrop.tar.gz -C hotdrop --strip-components 1
          echo "$PWD/hotdrop" >> "$GITHUB_PATH"

      # Build here, with `sam build` or `cdk synth` for instance, before the job has credentials.

      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.AWS_PLAN_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}

      # Exit code 3 says that something would change, which is no failure here.
      - name: Plan
        run: hotdrop plan template.yaml --target orders --format markdown --exit-code > "$RUNNER_TEMP/plan.md" || [ $? -eq 3 ]

      - name: Comment, in place of the last plan
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/plan.md" --edit-last --create-if-none
