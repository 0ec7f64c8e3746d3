#!/usr/bin/env python3
"""Records what the real pi writes in a few scenes, and the grid that tmux makes of each recording.

Usage: record.py PI_COMMAND...    with tmux 3.6 or newer, and a Node that pi accepts, on PATH.
ONLY=NAME in the environment records one scene.
Writes NAME.stream (pi's bytes) and NAME.grid (tmux's rows with their styles, then its cursor) beside this file.
The scenes with an image show picture.png, and have no grid, since tmux draws no images.
scripts.widths holds the number of columns that tmux gives each word of the scene "scripts".
"""

import http.server
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
COLS, ROWS = 80, 36
MARKDOWN = """# Title

**Bold**, *italic*, ~~struck~~, `code` and [a link](https://example.com/a).

> A quote

- one
  - two

| a | b |
|---|---|
| 1 | 2 |

```rust
fn main() { println!("hi"); }
```
"""
CJK = "日本語の長い文章は、行の終わりで折り返されます。" * 3 + "\n\n| 名前 | 값 |\n|---|---|\n| 漢字 | 한글 ｶﾅ |\n"
EMOJI = "| emoji | name |\n|---|---|\n" + "".join(
    f"| {emoji} | row |\n" for emoji in ["👨‍👩‍👧‍👦", "👍🏽", "🇯🇵", "❤️", "🏳️‍🌈", "✅", "e\u0301", "\ufffd"]
)
SCRIPTS = [
    "বাংলা ভাষা আমার কোথায় গৌরব",
    "தமிழ் நாடு மொழி கௌரவம்",
    "മലയാളം ഭാഷ കൊച്ചി സൗഹൃദം കാൎത്തിക",
    "हिन्दी भाषा क्षितिज स्त्री दुःख",
    "ગુજરાતી ભાષા ਪੰਜਾਬੀ ਭਾਸ਼ਾ",
    "ଓଡ଼ିଆ ଭାଷା ମୌସୁମୀ",
    "తెలుగు భాష ಕನ್ನಡ ಭಾಷೆ ಕೀ ಕೂ ಕೇ ಕೊ ಕೋ",
    "සිංහල භාෂාව ලංකා",
    "ภาษาไทย น้ำ ພາສາລາວ ນ້ຳ",
    "ភាសាខ្មែរ ឤ ៘ བོད་སྐད་",
    "မြန်မာ ကျေးဇူး",
    "العَرَبِيَّة لا فارسی עִבְרִית",
    "Ελληνικά русский Հայերեն ქართული አማርኛ",
    "Tie\u0302\u0301ng Việt \u1112\u1161\u11ab글 中文 ｶﾞｷﾞﾊﾟ",
]
WRITING = "".join(f"- {line} `|`\n" for line in SCRIPTS)
EDIT = ("edit", {"path": "a.txt", "edits": [{"oldText": "old line", "newText": "new 行 line"}]})
READ = ("read", {"path": "picture.png"})
# Name: pi's arguments, what is typed, the model's answer, and the text that ends the scene.
SCENES = {
    "markdown": ([], "go", MARKDOWN, "Finished"),
    "regular": (["--tui-mode", "regular"], "go", MARKDOWN * 2, "Finished"),
    "cjk": ([], "go", CJK, "Finished"),
    "emoji": ([], "go", EMOJI, "Finished"),
    "scripts": ([], "go", WRITING, "Finished"),
    "diff": ([], "go", EDIT, "Finished"),
    "dialog": ([], "/settings", "", "Auto-compact"),
    "kitty": ([], "go", READ, "Finished"),
    "kitty-regular": (["--tui-mode", "regular"], "go", READ, "Finished"),
    "iterm2-regular": (["--tui-mode", "regular"], "go", READ, "Finished"),
}


class Model(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        has_used_tool = any(message["role"] == "tool" for message in request["messages"])
        answer = "" if has_used_tool else self.server.answer
        if isinstance(answer, tuple):
            function = {"name": answer[0], "arguments": json.dumps(answer[1])}
            deltas, reason = [{"tool_calls": [{"index": 0, "id": "1", "function": function}]}], "tool_calls"
        else:
            answer += "\nFinished"
            deltas, reason = [{"content": answer[at : at + 90]} for at in range(0, len(answer), 90)], "stop"
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for choice in [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": reason}]:
            self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())
            time.sleep(0.03)  # Lets pi draw a frame between pieces.
        self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *_):
        pass


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the scene did not reach its end")
        time.sleep(0.1)


def record(name, home, model):
    arguments, typed, model.answer, last_text = SCENES[name]
    agent, project, log = home / ".pi/agent", home / "project", home / "log"
    agent.mkdir(parents=True)
    project.mkdir()
    (project / "a.txt").write_text("first\nold line\nlast\n")
    shutil.copy(HERE / "picture.png", project)
    images = name.split("-")[0] if model.answer == READ else "none"
    url = f"http://127.0.0.1:{model.server_port}/v1"
    models = [{"id": "scripted", "input": ["text", "image"]}]
    provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "none", "models": models}
    settings = {"defaultProvider": "scripted", "defaultModel": "scripted", "quietStartup": True}
    (agent / "models.json").write_text(json.dumps({"providers": {"scripted": provider}}))
    (agent / "settings.json").write_text(json.dumps(settings))
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8", "SHELL": "/bin/sh", "PI_OFFLINE": "1"}

    def tmux(*words):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", str(home / "socket"), *words]
        return subprocess.run(command, env=env, cwd=project, check=True, stdout=subprocess.PIPE).stdout.decode()

    def start(session, command):
        tmux("new-session", "-d", "-s", session, "-x", str(COLS), "-y", str(ROWS), command)

    def shows(text):
        return text in tmux("capture-pane", "-p", "-t", "pi")

    # pi draws links and true colour only for a terminal that it knows.
    disguise = f"env -u TMUX TERM=xterm-256color TERM_PROGRAM=WezTerm COLORTERM=truecolor PI_IMAGE_PROTOCOL={images}"
    start("pi", f"tmux wait-for piped; exec {disguise} {shlex.join(sys.argv[1:] + arguments)}")
    try:
        tmux("pipe-pane", "-t", "pi", f"cat > {shlex.quote(str(log))}", ";", "wait-for", "-S", "piped")
        wait_for(lambda: shows("scripted"))
        tmux("send-keys", "-t", "pi", "-l", typed)
        wait_for(lambda: shows(typed))
        tmux("send-keys", "-t", "pi", "Enter")
        wait_for(lambda: shows(last_text) and not shows("Working") and last_text.encode() in log.read_bytes())
        stream = HERE / f"{name}.stream"
        whole_frames, frame_end, _ = log.read_bytes().rpartition(b"\x1b[?2026l")
        stream.write_bytes((whole_frames + frame_end).replace(bytes(home), b"/home/user"))
        if images != "none":
            return

        start("replay", f"stty raw -echo; cat {shlex.quote(str(stream))}; printf '\\033]2;replayed\\007'; cat >/dev/null")
        wait_for(lambda: tmux("display", "-p", "-t", "replay", "#{pane_title}") == "replayed\n")
        grid = tmux("capture-pane", "-p", "-e", "-N", "-t", "replay")
        (HERE / f"{name}.grid").write_text(grid + tmux("display", "-p", "-t", "replay", "#{cursor_x} #{cursor_y}"))
        if name == "scripts":
            widths = []
            for number, word in enumerate(" ".join(SCRIPTS).split()):
                session = f"word{number}"
                start(session, f"printf '%s\\033]2;written\\007' {shlex.quote(word)}; cat >/dev/null")
                wait_for(lambda: tmux("display", "-p", "-t", session, "#{pane_title}") == "written\n")
                widths.append(word + " " + tmux("display", "-p", "-t", session, "#{cursor_x}"))
            (HERE / "scripts.widths").write_text("".join(widths))
    finally:
        tmux("kill-server")


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    model = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    names = [os.environ["ONLY"]] if "ONLY" in os.environ else SCENES
    for name in names:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            record(name, Path(home), model)


main()
