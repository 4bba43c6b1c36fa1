import pytest

from skillbound.analysis.shell.installs import stated_packages


@pytest.mark.parametrize(
    ("text", "pypi", "npm"),
    [
        ("pip install -U 'pypdf>=6' \\\n  Pillow  # images", "pypdf>=6 Pillow", ""),
        ("Run `python3 -m pip install markitdown[pptx]` first.", "markitdown[pptx]", ""),
        ("Use pip install pyyaml to get it, or uv add httpx.", "pyyaml httpx", ""),
        ('sys.exit("Missing: pip install python-docx")', "python-docx", ""),
        ("uv run --with rich --python 3.12 tool.py", "rich", ""),
        ("uvx ruff@0.5.0 check && uvx --from httpie http", "ruff==0.5.0 httpie", ""),
        ("npm install -g docx@^9 @a/b; npx -y serve@latest dist", "", "docx@^9 @a/b serve@latest"),
        ("npm create vite my-app", "", "create-vite"),
        ("pip install -r requirements.txt -e . git+https://a.example/x <package>", "", ""),
        ("npm install\nnpm run build\nbrew install jq", "", ""),
    ],
)
def test_install_commands_state_their_packages(text, pypi, npm):
    assert stated_packages(text) == [("pypi", name) for name in pypi.split()] + [("npm", name) for name in npm.split()]
