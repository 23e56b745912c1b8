# The adapter, and a client for a flag service that stores nothing.
mkdir src
cp "$REPO/providers/python/hotdrop_provider.py" src
cat > src/flag_service.py <<'PYTHON'
from types import SimpleNamespace


def connect(url):
    return SimpleNamespace(
        add=lambda name, value: SimpleNamespace(id=name, url=f"{url}/{name}"),
        set=lambda name, value: None,
        remove=lambda name: None,
    )
PYTHON
