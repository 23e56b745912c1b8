# The new function's code and role, and the function `resize`, which another tool created.
mkdir src
echo 'def handler(event, context): return {"ok": True}' > src/index.py
python "$REPO/tests/manual/setup/other_tools.py" create-resize
