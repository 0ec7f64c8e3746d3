use proptest::prelude::*;

use super::{MAX_BYTES, Verdict, judge};

const TOKENS: &str = "echo ¦sed ¦awk ¦git ¦find . -exec ¦xargs ¦env ¦bash -c ¦printf ¦ -n§¦ --a=¦s/a/b/¦ a ¦a=¦$a¦${¦${a:§}¦$(¦$((¦\
    <(¦(¦)¦{¦}¦{§..§}¦{§¦[ ¦ ]¦[[ ¦ ]]¦ =~ ¦'¦\"¦$'\\x§'¦`¦\\¦ <<E¦ <<-'E'¦\nE\n¦<<<¦§>&§¦ | ¦ && ¦;¦#¦*¦if ¦for a in ¦do ¦case a in ";

// One command a line, where ⏎ stands for a line break inside a command.

const READING_SYNTAX: &str = r#"
for f in *.rs; do wc -l "$f"; done
for f in src/*.rs; do echo "== $f =="; sed -n '1,5p' "$f"; done
for f in $(git ls-files); do head -1 $f; done
for i in {1..3}; do echo $((i * 2)); done
for ((i = 0; i < 3; i++)); do echo $i; done
git ls-files | while IFS= read -r f; do echo "${f%.rs}: $(wc -l < "$f")"; done
while read line; do echo "$line"; done < a.txt
while read -r f; do sed -n 1p -- "$f"; done < list
if [ -f a.txt ] && [ ! -d b ]; then cat a.txt; elif test -e b; then ls; else echo no; fi
for f in *; do [ -d "$f" ] && echo "$f"; done
[ "$(git branch --show-current)" = main ] || echo other
[[ -f a && $x == *.rs ]] && echo yes
[[ $x =~ ^a.*$ ]]
n=$(cat a | wc -l); [[ $n -gt 3 ]] && echo $((n + 1))
case "$x" in a|b) ls;; *) pwd;; esac
show() { head -3 "$1"; }; show a.txt
(cd src && ls) | sort; { ls; pwd; } 2>&1
diff <(sort a.txt) <(sort b.txt)
echo `pwd` "${HOME}" ${#x} "${x:-none}" $?
files=(a b); cat "${files[@]}"
cat <<'END'⏎$(rm a)⏎END
cat <<END | wc -l⏎in $(pwd) as $USER⏎END
grep x <<< "a b"
ls >/dev/null 2>&1; ls &>/dev/null; echo x >&2
grep -r x 2>/dev/null src
ls \⏎  -la # rm a
# first⏎ls⏎⏎# second⏎pwd
set -euo pipefail; export LC_ALL=C; FILE=a.txt; sort $FILE
cat src/{a,b}.rs ~/x
grep -E "^a$" a; grep "a$\|b" a; cut -d$'\t' -f1 a
! grep -q x a
echo "a > b; rm c" 'x | tee y' ""
"#;

const READING_PROGRAMS: &str = r#"
sed -n '1,5p' "$f"
sed -n '/fn main/,/^}/p' a.rs
sed -e 's/w/e/g' -e '$d' a; sed 's|a/b|c|;3q' a; sed 's/[^/]*$//' a
sed -E 's/[[:space:]]+/ /g' a
awk -F, 'NR > 1 && $2 > 3 || /a|b/ { sum += $2 } END { print sum / NR }' *.csv
awk '{ printf "%s|%s>\n", $1, ($2 > 1) }' a
sort -t, -k2,2nr a; sort -to a; uniq -c -f 1 a; xxd -l 64 a
rg -n --pre-glob x foo -g '*.rs' src/*.rs
rg foo -- *.rs
find . -name '*.rs' -not -path './target/*' -exec grep -l x {} \;
find . -type f -exec sed -n 1p {} +
find . -exec sh -c 'wc -l "$1"' _ {} \;
find "$HOME/x" ~/y -name "$1"
ls | xargs -I{} head -1 {}; ls | xargs -0 -n1 wc -l
env; env LC_ALL=C timeout 5 nice -n 3 ls; time ls; command -v rm
bash -c 'ls | wc -l'; /bin/ls
git -C dir log -3 -- '*.rs'; git blame -L 1,5 a; git grep -n x; git -c color.ui=never show
git diff $(git merge-base HEAD main)..HEAD; git show HEAD@{1}; git log HEAD^..HEAD~2
git diff --text --output-indicator-new=x
for f in *; do git log -1 --oneline -- "$f"; done
git branch --contains HEAD; git branch -vv; git tag; git tag -l 'v*' --sort=-v:refname
git config user.name; git config --list; git remote get-url origin; git reflog -5
git stash show -p; git worktree list; git clean -nd; git apply --check a.patch
stat a; date +%F; cargo --version; npm ls --depth=0; pip list; go version; python3 -V
tar -tzf a.tgz; tar tvf a.tar; tar -xOf a.tar b; unzip -l a.zip; zcat a.gz; gzip -dc a.gz
printf '%s\n' a; echo a | tee /dev/null; cargo metadata --no-deps --format-version 1
"#;

const EVERYDAY: &str = r#"
ls -la src/ 2>/dev/null || echo "no src"
cat Cargo.toml && echo "---" && cat src/*.rs | head -200
grep -rn --include=*.rs -E "fn (a|b)" . | grep -v test | cut -c1-150
grep -r x . --include="*.{ts,js}" --exclude-dir={node_modules,.git}
find . -path ./node_modules -prune -o -type f -name '*.ts' -print0 | xargs -0 wc -l | sort -rn | head
find . -name '*.md' -exec echo "== {} ==" \; -exec head -5 {} \;
git log --since="2 weeks ago" --pretty=format:"%h %s" --author=a -- src/
git log --pretty=format:%h%x09%s -n 5; git diff main...HEAD -- '*.rs'; git show stash@{0}
git rev-parse --abbrev-ref @{u}; git show HEAD^{tree}; git shortlog -sn HEAD
git branch -r --sort=-committerdate | head; git tag -n; git ls-remote --heads origin
cd "$(git rev-parse --show-toplevel)" && git status -sb
for d in */; do echo "$d: $(find "./$d" -type f | wc -l)"; done
for f in a.rs b.rs; do echo "--- $f"; sed -n '1,40p' $f; done
i=0; while [ $i -lt 3 ]; do i=$((i+1)); done
[ -z "$(git status --porcelain)" ] && echo clean
[ -n "$VIRTUAL_ENV" ] && echo $VIRTUAL_ENV; echo $PATH | tr : '\n'
awk '/^fn /{print FILENAME": "$0}' src/a.rs; awk 'NR>=10 && NR<=20' a; awk -F'\t' '{s+=$2}END{print s}' a
awk 'length > 100 {c++} END {print c+0}' a; awk '{a[$1]++} END {for (k in a) print k, a[k]}' a
sed -n '10,20p;30,40p' a; sed '/^#/d;/^$/d' a; sed -n '/a/{n;p}' a; sed -n '$=' a
jq -r '.dependencies | keys[]' package.json; head -c 100 a | od -c
rg -n "a" -A3 -B2 --glob '!target' -t rust .; rg -c TODO | sort -t: -k2 -nr
tree -a -I 'node_modules|.git' -L 3; du -sh * | sort -h; ls -d */; file src/*
ps aux | grep node; env | grep -i proxy; uname -a; df -h .; date -u +"%Y-%m-%d"
echo "lines: $(cat a | wc -l), files: $(ls | wc -l)"
echo "$(basename "$PWD") $(date)"; echo $(pwd)/src
ls nope 2>&1 | head -1 || true;
cat a |⏎  grep b &&⏎  echo found
python3 -m pip show a; node -v && npm -v; rustc -V; rustup show active-toolchain
curl -fsSL https://example.com/a | head; gh pr view 3 --json title
ls {src,tests}/*.rs; ls src/**/*.[ch]; wc -l ./*.md
"#;

const WRITING: &str = r#"
ls >> a; pwd
ls &> a
ls >| a
ls >& a
> a
{ ls; } > a
for f in a; do ls; done > a
[ a > b ]
echo "$(rm a)"
echo `rm a`
x=$(rm a)
cat <(rm a)
cat <<END⏎a $(rm a)⏎END
cat <<END > a⏎b⏎END
cat <<END && rm a⏎b⏎END
cat <<< "$(rm a)"
f() { rm a; }; f
case a in a) rm a;; esac
while true; do rm a; done
python3 a.py; rm a
\rm a
'r'"m" a
/bin/rm a
rm *.log
env A=1 timeout 1 rm a
command rm a
sh -c 'ls; rm a'
ls | xargs rm
ls | sed 2>/dev/null -i s/a/b/ a
sed -ni.bak p a
sed --in-pl p a
sed p a -i
sed 's/a/b/w out' a
sed -n '1w out' a
sort -uo b a
sort --out=b a
xxd a b
python3 -m json.tool a b
tree -o a
yq -i . a
tar xf a.tar
unzip a.zip
gunzip a.gz
git log --outp=a
git branch -D a
git branch -v a
git tag -a v1
git config user.name x
git config user.name --get
git symbolic-ref HEAD refs/heads/a
git reflog expire --all
git stash pop
npm install
"#;

const NOT_READING: &str = r#"
ls > "$TMPDIR/a"
ls > $out
mkdir "$TMPDIR/a"
python3 -c 'print(1)'
cargo test
./ls
$x a
{rm,a}
r\⏎m a
sort -\⏎o b a
sort {-o,b} a
sort *
sort $(echo -o) b a
sort -k -- -o b a
x=-o; sort $x b a
x='a -o b'; sort $x
for i in 1 2; do sort "$x" b a; x=$y; y=-o; done
read x; sed -n p "$x" a
echo -i; sed p "$_" a
sort "$unset"-o b a
export x=-o; sh -c 'sort $x b a'
ls | xargs sort
ls | xargs -I{} sh -c 'echo {}'
find . -exec {} \;
find . -exec uniq {} +
find . $(echo -delete)
x=';'; find . -exec echo "$x" -delete -o -exec echo \;
uniq src/*
sed 'e rm a' a
sed 's/a/b/e' a
sed -f script a
sed ':a/;w b;/' a
printf %n PATH; ls
x=(a); declare x='($(rm a))'
sed 's/[/]/a/w b' a
awk '{ print > "b" }' a
awk '{ print $1,⏎ $2 > "b" }' a
awk '{ print | "sh" }' a
awk 'BEGIN { system("rm a") }'
awk 'BEGIN { if (1) /"/; system("rm a"); /"/ }'
awk -f script a
rg --pre ./x a
fd -x rm
git -c core.pager=./x log
git -c alias.x='!rm a' x
git diff --ext-diff
git grep -Orm a
git describe --dirty
tar -tf a --to-command=x
tar -tf host:a
unzip -l -T a.zip
curl -o a https://example.com
date -s now
PATH=. ls
GIT_EXTERNAL_DIFF=./x git diff
export LD_PRELOAD=./x; ls
env PATH=. ls
for PATH in .; do ls; done
read PATH; ls
printf -v PATH .; ls
echo $((PATH = 1)); ls
echo ${PATH:=.}
echo {PATH}>/dev/null
x='a[$(rm a)]'; echo $((x))
x='a[$(rm a)]'; (( x ))
x='a[$(rm a)]'; [[ $x -eq 1 ]]
x='a[$(rm a)]'; echo ${y[x]}
x='a[$(rm a)]'; echo ${y:x}
x='a[$(rm a)]'; echo ${!x}
x='a[$(rm a)]'; echo $[x]
x='$(rm a)'; echo ${x@P}
x='$(rm a)'; echo {$,}{x@P}
test -v 'a[$(rm a)]'
[ -v 'a[$(rm a)]' ]
declare -i x='a[$(rm a)]'
declare -a x='($(rm a))'
RANDOM='a[$(rm a)]'
echo ${x:-`rm a`}
echo `echo \`rm a\``
echo $'\\'; rm a; echo \'
echo "$\⏎(rm a)"
echo a\ #; rm a
ls⏎\rm a
cat <<END⏎`rm a`⏎END
cat <<-END⏎	$(rm a)⏎	END
cat <<E"N"D⏎END⏎rm a⏎E"N"D
cat <<END⏎EN\⏎D⏎rm a⏎END
false && rm() { :; }; rm a
f() { f | f; }; f
cat < /dev/tcp/127.0.0.1/1
cat <> a
eval ls
[ a -a b; rm a ]
[ -f a ] > b
[[ a =~ $(rm a) ]]
[[ a == @(`rm a`) ]]
case a in $(rm a)) ;; esac
case a in a*`rm a`) ;; esac
echo ${x/a/$(rm a)}
echo ${x:-<(rm a)}
export a > b
x=1 > b
echo $(> b)
ls | sort 2>&- -o b
sort <<< a -o b
sort <<END -o b⏎a⏎END
cat <<END | sort 2>&1 -o b⏎a⏎END
time rm a
! rm a
coproc rm a
source a
trap 'rm a' EXIT
echo 'unclosed
"#;

fn commands(table: &str) -> Vec<String> {
    table.trim().lines().map(|line| line.replace('⏎', "\n")).collect()
}

fn assert_all(table: &str, holds: fn(&Verdict) -> bool) {
    let judged = commands(table).into_iter().map(|command| (judge(&command), command));
    let wrong: Vec<_> = judged.filter(|(verdict, _)| !holds(verdict)).map(|it| format!("{it:?}")).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_shells_own_syntax_reads() {
    assert_all(READING_SYNTAX, |verdict| *verdict == Verdict::Read);
}

#[test]
fn listed_programs_read() {
    assert_all(READING_PROGRAMS, |verdict| *verdict == Verdict::Read);
}

#[test]
fn everyday_exploring_reads() {
    assert_all(EVERYDAY, |verdict| *verdict == Verdict::Read);
}

#[test]
fn writes_are_found_wherever_they_stand() {
    assert_all(WRITING, |verdict| matches!(verdict, Verdict::Write(_)));
}

#[test]
fn what_could_write_is_not_a_read() {
    assert_all(NOT_READING, |verdict| *verdict != Verdict::Read);
}

#[test]
fn the_private_folder_is_left_to_the_sandbox() {
    let table = "ls > \"$TMPDIR/a\"\nls > $out\ncp a \"$TMPDIR\"\nls | tee $TMPDIR/a\nmktemp\nls > /run/x/tmp/a";
    assert_all(table, |verdict| matches!(verdict, Verdict::Unknown(_)));
}

#[test]
fn past_the_limits_nothing_is_known() {
    assert!(matches!(judge(&format!("ls{}", "|ls".repeat(1001))), Verdict::Unknown(why) if why.contains("1000")));
    let nested = format!("{}ls{}", "echo $(".repeat(1000), ")".repeat(1000));
    let finds = format!("{}ls", "find . -exec ".repeat(2000));
    for command in [format!("echo {}", "a".repeat(MAX_BYTES)), nested, finds, format!("{}ls", "env ".repeat(2000))] {
        assert!(matches!(judge(&command), Verdict::Unknown(_)));
    }
}

#[test]
fn a_brace_before_a_high_character_does_not_crash_the_parser() {
    for command in ["echo {\u{10ffff}", "echo {1\u{10ffff}", "echo {1..2\u{38000}}"] {
        assert_eq!(judge(command), Verdict::Unknown("the command could not be parsed".into()));
    }
    assert_eq!(judge("echo {1..3} 漢 '{é}'"), Verdict::Read);
}

/// Places for a command, at `§`.
const PLACES: [&str; 9] = [
    "ls && {\n§\n}",
    "(\n§\n) | cat",
    "echo \"$(\n§\n)\"",
    "cat <(\n§\n)",
    "if true; then\n§\nfi",
    "for z in a; do\n§\ndone",
    "z=$(\n§\n)",
    "pwd\n§",
    "§\npwd",
];

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn nesting_hides_no_write(
        command in prop::sample::select([commands(WRITING), commands(NOT_READING)].concat()),
        places in prop::collection::vec(prop::sample::select(&PLACES[..]), 1..4),
    ) {
        let nested = places.iter().fold(command, |inner, place| place.replace('§', &inner));
        prop_assert_ne!(judge(&nested), Verdict::Read, "{}", nested);
    }

    #[test]
    fn quoted_text_is_only_text(text in "[ -~é\n]{0,40}") {
        prop_assert_eq!(judge(&format!("echo '{}'", text.replace('\'', r"'\''"))), Verdict::Read);
    }

    #[test]
    fn any_text_gets_a_verdict(text in "(sed |awk |echo |git |cat <<E|[-a$(){}\\[\\]'\"`\\\\<>|;é \n]){0,24}") {
        let _ = judge(&text);
    }

    #[test]
    fn fuzz_shell(text in crate::hostile::text(TOKENS, &READING_SYNTAX.lines().collect::<Vec<_>>())) {
        let is_spelt_plainly = !text.contains(|letter: char| letter.is_control() && !"\n\t".contains(letter));
        prop_assert!(judge(&text) != Verdict::Read || is_spelt_plainly);
    }
}
