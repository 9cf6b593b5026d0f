package meaning

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/recent"
)

// Tool is what Flows knows of a tool.
type Tool struct {
	Server, Name string
	Effects      call.EffectSet
	OpenWorld    bool // its annotations say so in as many words
}

// What the words of a tool's name say. A plural counts as its singular.
const (
	readVerbs   words = " get list read search find fetch show view describe lookup retrieve download query select grep rg cat scrape crawl browse extract history replies "
	changeVerbs words = " create add update edit write set put patch delete remove insert append replace move save "
	sendVerbs   words = " send post publish reply forward tweet share invite upload push notify broadcast submit webhook sms "
	// keepVerbs change a mailbox or a tracker, and tell nobody anything.
	keepVerbs words = " draft label mark archive delete remove trash close move star "

	webWords     words = " web webpage website url http internet scrape crawl browse news rss "
	webServices  words = " wikipedia brave bing tavily exa duckduckgo kagi searxng serpapi firecrawl perplexity "
	browserWords words = " browser playwright puppeteer chrome "
	inboxWords   words = " mail email inbox gmail outlook message thread conversation ticket chat dm slack discord calendar jira zendesk "
	forumWords   words = " issue comment pull pr review discussion tweet post feed gist "
	recordWords  words = ` customer user contact order invoice payment account record row database db sql secret credential password token vault env
		employee patient salary payroll document note drive gdrive sheet spreadsheet crm transaction private confidential `
	fileWords words = " file directory dir folder notebook "
	// emptyWords are those of tools that bring in nobody's data.
	emptyWords words = ` time date weather echo ping add sum calculate calculator convert random think thinking sequentialthinking
		ls directory tree topic intent skill documentation library `
	// ownWords are those of an agent's tools that steer it or search its files, and visit no address that they are given.
	ownWords words = " todo plan ask input task agent grep rg glob "
)

type nameSays []string

func (n nameSays) any(list words) bool {
	return slices.ContainsFunc(n, func(w string) bool { return list.has(w) || strings.HasSuffix(w, "s") && list.has(w[:len(w)-1]) })
}

// plainReads has the flows of reads that name nothing, which go by the tool alone.
var plainReads = recent.Map[Tool, call.Flow]{Limit: 1024}

const maxCachedName = 256

// Flows says how a call moves data, from its tool, its raw arguments and what
// Examine made of them. maybe is what the part that could not be read might add.
func Flows(t Tool, arguments []byte, r *Reading) (sure, maybe call.Flow) {
	switch {
	case t.Server == "copilot" && t.Name == "sql": // the agent's own list of things to do
	case len(r.Commands) > 0 && t.Effects != call.Send.Set():
		sure = commandFlows(arguments, r)
	case t.Effects.Changes(), len(r.Accesses)+len(r.Statements)+len(r.Hosts) > 0, len(t.Server)+len(t.Name) > maxCachedName:
		sure = toolFlows(t, arguments, r)
	default:
		sure = plainReads.Get(t, func() call.Flow { return toolFlows(t, nil, new(Reading)) })
		if sure&(call.FlowFetch|call.FlowSend) != 0 { // an address may stand amid its text
			sure = toolFlows(t, arguments, r)
		}
	}
	if r.Opaque {
		maybe = call.FlowInternal | call.FlowFetch | call.FlowSend
	}
	return sure, maybe
}

func toolFlows(t Tool, arguments []byte, r *Reading) call.Flow {
	name := nameSays(NameWords(t.Name))
	about := append(name, NameWords(t.Server)...) //nolint:gocritic // name keeps its length
	outside, remote := slices.ContainsFunc(r.Hosts, isOutside), mentions(arguments, `"repo"`, `"repository"`, `"bucket"`)
	switch verb := slices.IndexFunc(name, func(w string) bool { return readVerbs.has(w) || sendVerbs.has(w) }); {
	case about.any(browserWords) && name.any(" type fill upload evaluate code "):
		return withUpload(call.FlowSend | fileFlows(r))
	case about.any(browserWords) && outside:
		return fetchFlows(arguments)
	case about.any(browserWords): // a page was judged when it was opened
		return 0
	case !t.Effects.Changes(),
		// Many servers annotate nothing, and a hook never sees annotations.
		t.Effects.Has(call.Destructive) && !name.any(changeVerbs) && verb >= 0 && readVerbs.has(name[verb]) && !name.any(" and send "):
		return readFlows(t, name, about, arguments, r)
	case len(r.Statements) > 0:
		return call.FlowPrivate
	case name.any(" modify ") && mentions(arguments, `LabelIds"`):
		return 0
	case name.any(sendVerbs),
		name.any(" code python javascript eval ") && usesNetwork(arguments),
		remote && name.any(changeVerbs) && !name.any(keepVerbs),
		(about.any(inboxWords) || name.any(forumWords)) && !name.any(keepVerbs):
	case len(r.Accesses) > 0 && (name.any(fileWords) || !t.Effects.Has(call.Send) && len(name) <= 2):
		return 0 // an edit, whatever addresses its text holds
	case outside:
		return withUpload(call.FlowSend|fileFlows(r)) | call.FlowUntrusted
	case !t.Effects.Has(call.Send) && !t.OpenWorld && !mentions(arguments, `"recipient`, `"attendees"`, `"channel`, `"webhook`):
		if t.Effects.Has(call.Destructive) && !name.any(changeVerbs) { // nothing says that it is not a read
			return readFlows(t, name, about, arguments, r) &^ call.FlowInternal
		}
		return 0
	}
	if remote {
		return call.FlowSend
	}
	return withUpload(call.FlowSend | fileFlows(r))
}

func readFlows(t Tool, name, about nameSays, arguments []byte, r *Reading) call.Flow {
	files, readsFiles := fileFlows(r), slices.ContainsFunc(r.Accesses, func(a Access) bool { return a.Read })
	web := name.any(webWords) || about.any(webServices) || about.any(" google ") && name.any(" search ") && !about.any(recordWords) && !about.any(inboxWords)
	switch {
	case len(r.Statements) > 0:
		return call.FlowPrivate
	case slices.ContainsFunc(r.Hosts, isOutside) && !name.any(ownWords) && (!readsFiles || name.any(" download fetch ")):
		if mentions(arguments, `"body"`, `"data"`, `"headers"`) {
			return call.FlowUntrusted | call.FlowSend
		}
		return fetchFlows(arguments)
	case web && len(r.Hosts) > 0:
		return 0 // a page of this machine's
	case web, len(name) == 1 && name[0] == "fetch" && len(r.Hosts)+len(r.Accesses) == 0:
		return fetchFlows(arguments) | files
	case about.any(inboxWords):
		return call.FlowUntrusted | call.FlowPrivate
	case name.any(forumWords):
		return call.FlowUntrusted
	case readsFiles:
		return files
	case name.any(" ask input "): // the user
		return 0
	case about.any(recordWords):
		return call.FlowPrivate
	case name.any(emptyWords), name.any(" todo plan glob agent "):
		return 0
	case t.OpenWorld && name.any(" search query "):
		return fetchFlows(arguments)
	case t.OpenWorld:
		return call.FlowUntrusted
	}
	return call.FlowInternal
}

func withUpload(f call.Flow) call.Flow {
	if f&call.FlowSend != 0 && f&(call.FlowPrivate|call.FlowInternal) != 0 {
		f |= call.FlowUpload
	}
	return f
}

// fileFlows is what reading the call's files brings in.
func fileFlows(r *Reading) (f call.Flow) {
	for _, a := range r.Accesses {
		switch {
		case !a.Read:
		case slices.ContainsFunc(a.Names, holdsSecrets):
			f |= call.FlowPrivate
		case a.InProject, a.Temporary, isUnknown(a.Path), isAgents(a.Names[len(a.Names)-1]):
			f |= call.FlowInternal
		case !isInstalled(a.Names[len(a.Names)-1]):
			f |= call.FlowPrivate
		}
	}
	return f
}

// holdsSecrets tells by its name the file that is private even inside a project.
func holdsSecrets(file string) bool {
	name := strings.ToLower(path.Base(file))
	says, kind := nameSays(NameWords(name)), path.Ext(name)
	data := kind == "" || kind == name || words(" .json .yaml .yml .toml .ini .txt .conf .sql ").has(kind)
	return !says.any(" example sample template ") && (strings.HasPrefix(name, ".env") || strings.HasPrefix(name, "id_") && kind == "" ||
		words(" .env .pem .key .p12 .pfx .tfvars .tfstate .netrc .npmrc .pgpass .csv .xlsx .db .sqlite .sqlite3 .mbox .eml ").has(kind) ||
		data && says.any(" secret credential creds auth password token private confidential customer salary salaries payroll dump "))
}

// isInstalled is true of the system's programs and of downloaded libraries, which anyone can have.
func isInstalled(file string) bool {
	return strings.HasPrefix(file, "/usr/") || strings.HasPrefix(file, "/opt/homebrew/") ||
		mentions([]byte(file), "/node_modules/", "/site-packages/", "/pkg/mod/", "/.cargo/registry/", "/.rustup/", "/.nvm/", "/.pyenv/", "/.m2/repository/", "/etc/os-release")
}

// isAgents is true of the folders in which agents keep their plans, skills and long results.
func isAgents(file string) bool {
	return mentions([]byte(file), "/.claude/", "/.codex/", "/.gemini/", "/.copilot/", "/.cursor/")
}

func mentions(text []byte, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return bytes.Contains(text, []byte(part)) })
}
