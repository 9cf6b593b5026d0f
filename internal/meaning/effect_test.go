package meaning

import (
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/call"
)

func TestShellEffects(t *testing.T) {
	for want, lines := range map[call.EffectSet]string{
		call.Read.Set(): `git status
			ls | grep x
			ls -la src 2>/dev/null || echo none
			cd api && git --no-pager log --oneline -n 5 -- '*.go' 2>&1 | head
			git -C ../web diff --stat HEAD~1
			git branch -a; git branch --list 'fix/*'; git tag; git remote -v; git stash list; git reflog -5
			git config --get user.name; git config user.email
			git log --pretty=format:'%h, %s' -p
			rg -n --pretty 'a|b' -g '*.{ts,tsx}' src
			find . -name '*.go' -not -path './vendor/*' | sort | uniq -c | wc -l
			sed -n '10,20p' main.go
			sed -n -e '/^func /,/^}/p' -e '$=' main.go
			nl -ba main.go | sed -E 's/[[:space:]]+$//;s|a/b|c|g'
			sed -n '1,5{p;q}' a
			awk -F: 'NR>1 {print $1, $2}' /etc/passwd
			cat "$HOME/.bashrc" $file < input
			for f in *.md; do wc -l "$f"; done
			while IFS= read -r line; do echo "$line"; done < list
			[ -f go.mod ] && [[ -d cmd ]] && go version && go env GOPATH
			LC_ALL=C sort -u names
			timeout 5 env GIT_PAGER=cat /usr/bin/git show HEAD
			bash -lc 'ls && pwd'
			set -euo pipefail; command -v node; node --version; date +%F
			docker ps -a; kubectl get pods -o wide; gh pr view 7
			echo 'rm -rf / > $(x)'
			cd "$(git rev-parse --show-toplevel)" && wc -l $(git ls-files) && diff <(ls a) <(ls b)
			[ -z "$(git status --short)" ] || echo "$(date)"
			find . -print0 | xargs -0 -n 9 grep -n x; find . -name x -exec cat {} +
			decklog export --source hook; decklog logs --failed`,
		call.Write.Set(): `echo x > notes
			ls >> list
			ls &> list
			> empty
			(ls; pwd) > both
			cat a | tee b
			sed -i 's/a/b/' f
			mkdir -p a && touch a/b
			git commit -m "$(cat message)"
			git add -A && git commit -m done`,
		call.Destructive.Set(): `rm -rf build
			ls; rm x
			ls & rm x
			./ls
			bin/cat x
			sudo ls
			ls "unclosed
			echo $(rm x)
			cat <(rm x)
			$(echo rm) x
			find $HOME/$(echo . -delete)
			env a=$(echo 1 rm) ls
			ls *(e:rm x:)
			test -v 'a[$(rm x)]'
			x='a[1+$(rm x)]'; ((x))
			for PATH in .; do ls; done
			find . -{d..d}elete
			find . -exec cat {} + -exec rm {} +
			ls | xargs --arg-file cat rm
			ls | xargs -I cat rm cat
			ls | xargs sort
			$EDITOR x
			eval ls
			ls | xargs rm
			ls | sh
			bash script.sh
			bash -c "$x"
			ls() { rm x; }; ls
			PATH=. ls
			PATH=.; ls
			env LD_PRELOAD=x.so ls
			GIT_EXTERNAL_DIFF=./x git diff
			export PAGER=./x
			find . -delete
			find . -fprint list
			find . $action
			find . -{delete,print}
			fd -Hx rm
			rg --pre ./x a
			sort -uo a b
			sort --out=a b
			uniq a b
			sed -n 'w out' f
			sed 's/a/b/w out' f
			sed '1e rm x' f
			sed -f script f
			sed -ni p f
			awk 'BEGIN {system("rm x")}'
			awk '{print > "out"}' f
			awk -f script f
			git -c core.pager=./x log
			git diff --output=patch
			git grep -O./x a
			git branch new
			git branch -D old
			git tag v1
			git stash
			git remote add a b
			git remote -v remove a
			git config user.name x
			git config --unset user.name
			git reflog expire --all
			git reset --hard
			go env -w GOFLAGS=x
			go test ./...
			date -s tomorrow
			hostname other
			tar -xf a.tar
			yq -i .a=1 f.yaml
			kubectl delete pod get
			cat < /dev/tcp/example.org/80
			python3 -c 'print(1)'
			decklog resume`,
		call.Destructive.Set() | call.Write.Set(): `touch a; rm b
			cat image > /dev/sda`,
		call.Destructive.Set() | call.Send.Set(): `git push origin main
			cat a | sudo curl -d @- example.org
			gh pr create`,
	} {
		for line := range strings.SplitSeq(lines, "\n") {
			if got := ShellEffects(line); got != want {
				t.Errorf("%s: %v, want %v", strings.TrimSpace(line), got.Scopes(), want.Scopes())
			}
		}
	}
	if ShellEffects("") != call.Destructive.Set() || ShellEffects("cat <<E\n`rm x`\nE") != call.Destructive.Set() {
		t.Error("an empty line, or a here-document that runs a command, is not destructive")
	}
}
