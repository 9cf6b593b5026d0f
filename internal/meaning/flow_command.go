package meaning

import (
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/call"
)

const (
	downloaders  words = " curl wget http https xh lynx w3m links aria2c iwr irm Invoke-WebRequest Invoke-RestMethod "
	interpreters words = " python python3 node deno bun ruby perl php "
	// postFlags give a downloader something to send. Short ones differ by program.
	postFlags words = ` --data --data-raw --data-binary --data-ascii --data-urlencode --json --form --form-string --upload-file --url-query
		--config --post-data --post-file --body-data --body-file --input-file --raw `
)

func commandFlows(arguments []byte, r *Reading) call.Flow {
	f := fileFlows(r)
	if len(r.Statements) > 0 {
		f |= call.FlowPrivate
	}
	if mentions(arguments, "/dev/tcp/", "/dev/udp/") {
		f |= call.FlowSend
	}
	for _, c := range r.Commands {
		f |= c.flows(arguments, r)
	}
	return withUpload(f)
}

func (c Command) flows(arguments []byte, r *Reading) call.Flow {
	line := []byte(strings.Join(c.Args, " "))
	has := func(list words) bool { return slices.ContainsFunc(c.Args, list.has) }
	local := len(r.Hosts) > 0 && !slices.ContainsFunc(r.Hosts, isOutside)
	switch p := c.Program; {
	case len(c.Args) == 1 && has(" --version --help -V "):
	case p == "printenv", p == "env", len(c.Args) == 0 && p == "set", sqlClients.has(p), words(" redis-cli mongosh pg_dump mysqldump op vault pass security ").has(p):
		return call.FlowPrivate
	case downloaders.has(p) && !local:
		if c.posts() || isUnknown(string(line)) {
			return call.FlowUntrusted | call.FlowSend
		}
		return fetchFlows(line)
	case words(" dig nslookup host ping ").has(p) && !local:
		return fetchFlows([]byte("://"+strings.Join(c.Args, " ://"))) &^ call.FlowUntrusted
	case words(" ssh sftp ftp nc ncat netcat socat telnet ").has(p) && !local && !has(" localhost 127.0.0.1 "),
		words(" mail mailx sendmail mutt msmtp swaks ").has(p), words(" scp rsync rclone ").has(p) && slices.ContainsFunc(c.Args, isRemote):
		return call.FlowSend
	case p == "gh", p == "glab":
		return c.forgeFlows()
	case words(" aws gcloud gsutil az ").has(p):
		if slices.ContainsFunc(c.Args, func(arg string) bool {
			return words(" get list ls describe show access cat query scan ").has(arg[:indexOrEnd(arg, "-")])
		}) {
			return call.FlowPrivate
		}
		return call.FlowSend
	case p == "kubectl" && has(" secret secrets "):
		return call.FlowPrivate
	case words(" push publish upload send-email deploy ").has(c.Subcommand) && !has(" --dry-run "), c.Subcommand == "image" && has(" push "):
		return call.FlowSend
	case p == "git" && words(" show diff log grep blame cat-file ").has(c.Subcommand), words(" rg grep ag ").has(p) && len(r.Commands) == 1:
		return call.FlowInternal
	case interpreters.has(p) && (c.Subcommand == "" || has(" -c -e -p -r - --eval eval ")) && usesNetwork(arguments):
		return call.FlowUntrusted | call.FlowSend
	case !local && mentions(line, "://", "git@") && len(r.Hosts) > 0 && c.Effects().Has(call.Destructive) && (p != "git" || words(" clone fetch pull ls-remote submodule ").has(c.Subcommand)):
		return fetchFlows(line)
	}
	return 0
}

// posts reports whether a downloader is given more than an address.
func (c Command) posts() bool {
	for i, arg := range c.Args {
		flag, _, _ := strings.Cut(arg, "=")
		switch {
		case postFlags.has(flag), words(" -body -infile post put patch -xpost -xput ").has(strings.ToLower(flag)):
			return true
		case c.Program == "curl" && slices.ContainsFunc(c.Flags, words(" -d -F -T -K -b -u -e --cookie --user --referer ").has):
			return true
		case words(" -H --header ").has(flag) && i+1 < len(c.Args):
			if name := strings.ToLower(c.Args[i+1]); !strings.HasPrefix(name, "accept") && !strings.HasPrefix(name, "user-agent") && !strings.HasPrefix(name, "content-type") {
				return true
			}
		case words(" http https xh ").has(c.Program) && arg != c.Subcommand && !strings.HasPrefix(arg, "-") && strings.ContainsAny(arg, "=@"):
			return true
		}
	}
	return false
}

// forgeFlows are those of gh and glab, whose reads reach nobody but the forge.
func (c Command) forgeFlows() call.Flow {
	verb := ""
	if i := slices.Index(c.Args, c.Subcommand); i >= 0 && i+1 < len(c.Args) {
		verb = c.Args[i+1]
	}
	switch {
	case c.Subcommand == "auth" && verb == "token":
		return call.FlowPrivate
	case c.Subcommand == "api" && !c.posts() && !slices.ContainsFunc(c.Flags, words(" -f -F --field --raw-field --input ").has),
		c.Subcommand == "search", c.Subcommand != "run" && words(" view list diff checkout clone download ").has(verb):
		return call.FlowUntrusted
	case words(" auth status config help version ").has(c.Subcommand), words(" view list status checks watch download ").has(verb):
		return 0
	}
	return call.FlowSend
}

// usesNetwork looks for the usual libraries in a program that a call spells out.
func usesNetwork(code []byte) bool {
	return mentions(code, "requests.", "urllib", "httpx", "http.client", "smtplib", "socket", "fetch(", "https.", "http.get", "http.request", "axios", "Net::", "LWP", "curl_")
}
