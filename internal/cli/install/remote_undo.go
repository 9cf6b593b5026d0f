package install

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/decklog/decklog/internal/record/redact"
)

// unwrapRemote undoes asStdio for an entry whose --url or --url-env is args[at].
func (e entry) unwrapRemote(at int) step {
	argv, env, r := e.argv(), e.get(e.envKey()), respelling{entry: e}
	address := e.args.items()[at+1]
	if argv[1+at] == "--url-env" {
		if address = env.get(address.text); !address.is(kindString) {
			return leave("its URL is not in its env")
		}
	}
	var was []string
	if i := slices.Index(argv[:1+at], wasFlag); i >= 0 {
		was = strings.Split(argv[i+1], ",")
	}
	urlKey, headers := r.envToHeaders()
	kind, keepHeaders, keepEnv := "http", len(headers) > 0, false
	var oauthSwitch string
	for _, word := range was {
		switch {
		case strings.HasPrefix(word, "oauth="):
			oauthSwitch = strings.TrimPrefix(word, "oauth=")
		case slices.Contains(urlKeys, word):
			urlKey = word
		case word == e.headersKey():
			keepHeaders = true
		case word == e.envKey():
			keepEnv = true
		default:
			kind = word
		}
	}
	added := slices.DeleteFunc(slices.Clone(env.members()), func(n *node) bool { return !isOurs(n) })
	// Any other variable would be sent to the server as a header.
	r.require(urlKey != "" && (keepEnv && headers == nil || !keepEnv && len(added)+len(headers) == len(env.members())))
	if r.failed {
		return leave("a remote server that was wrapped by hand, or whose headers or env were changed since")
	}

	gone := r.gone
	switch {
	case env == nil:
	case keepEnv:
		r.add(e.drop(env, added...)...)
	case keepHeaders || env.end == 0: // a section of TOML has no end, and stays
		r.rename(env, e.headersKey())
		r.add(e.drop(env, added...)...)
	default:
		gone = append(gone, env)
	}
	if !e.oneList {
		gone = append(gone, e.args)
	}
	for _, n := range e.children {
		if key, parked := strings.CutPrefix(n.key, parkedPrefix); parked {
			r.rename(n, key)
		}
	}
	if n := e.transport(); n != nil {
		r.swap(n.end, n.text, kind)
	}
	r.rename(e.get("command"), urlKey)
	r.add(replace(e.get("command"), e.written(address)))
	if value, place, found := strings.Cut(oauthSwitch, "@"); found {
		kept := slices.DeleteFunc(slices.Clone(e.children), func(n *node) bool { return slices.Contains(gone, n) })
		i, _ := strconv.Atoi(place) // any place will do in an entry that was edited
		r.add(e.addKey(kept[min(max(i, 1), len(kept))-1], "oauth", cmp.Or(value, "{}")))
	}
	r.add(e.drop(e.node, gone...)...)
	shown := shownURL(address.text)
	return step{outcome: Unwrapped, edits: r.edits, before: redact.Command(argv[:at+1]) + " --url " + shown, after: shown}
}

// envToHeaders undoes headersToEnv. It returns the variables that are headers, and
// the URL's key if their names record it.
func (r *respelling) envToHeaders() (urlKey string, headers []*node) {
	argv, env, passed := r.argv(), r.get(r.envKey()), r.get(variablesKey)
	var bearer *node
	var fromCodex []string // the pairs of env_http_headers
	for i, flag := range argv[:len(argv)-1] {
		name, variable, _ := strings.Cut(argv[i+1], "=")
		key := slices.IndexFunc(urlKeys, func(key string) bool { return variable == headerVariable(key, name) })
		switch {
		case flag == "--header-env" && key >= 0 && env.get(variable) != nil:
			urlKey, headers = urlKeys[key], append(headers, env.get(variable))
			r.rename(env.get(variable), name)
		case flag == "--header-env" && strings.HasSuffix(variable, "?"):
			fromCodex = append(fromCodex, strings.Join(quote(name, strings.TrimSuffix(variable, "?")), " = "))
		case flag == "--header" && len(passed.items()) > 0 && argv[i+1] == bearerHeader(passed.items()[0].text):
			urlKey, bearer = cmp.Or(urlKey, "url"), passed.items()[0]
		case flag == helperFlag && env.get(helperVariable) != nil:
			r.restore(helperKey, r.written(env.get(helperVariable)))
		case strings.HasPrefix(flag, "--header"):
			r.failed = true
		}
	}
	others := passed.items()
	if bearer != nil {
		others = others[1:]
		r.rename(passed, bearerKey)
		r.add(replace(passed, r.written(bearer)))
	} else if passed != nil {
		r.gone = append(r.gone, passed)
	}
	r.require(len(others) == len(fromCodex))
	if fromCodex != nil {
		r.restore(headerVariablesKey, "{"+strings.Join(fromCodex, ", ")+"}")
	}
	return urlKey, headers
}
