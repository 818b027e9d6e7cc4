# shellcheck shell=bash disable=SC2154
for_tests+=(python-llm)

# python-llm is a Python that has the vendors' own SDKs.
get_python-llm() {
  python3 -c 'import ensurepip' 2>/dev/null || from_debian python3-venv
  python3 -m venv "$tools/llm"
  "$tools/llm/bin/pip" install -q --only-binary :all: openai==3.77.0 anthropic==2.25.0 websockets==17.4
  # A link would lead Python out of its environment.
  cat >"$tools/bin/python-llm" <<'EOF'
#!/bin/sh
exec "$(dirname "$0")/../llm/bin/python" "$@"
EOF
  chmod +x "$tools/bin/python-llm"
}
