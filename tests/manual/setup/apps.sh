# A bootstrapped account, and a CDK app whose synthesis is recorded.
python "$REPO/tests/manual/setup/other_tools.py" cdk-bootstrap
cdk() { cp -R "$REPO/tests/apps/cdk/out-a" cdk.out; }
