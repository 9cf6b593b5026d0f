package wire

import (
	"bytes"
	"encoding/base64"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The headers of Streamable HTTP, in Go's canonical spelling.
const (
	HeaderSession     = "Mcp-Session-Id"
	HeaderVersion     = "Mcp-Protocol-Version"
	HeaderMethod      = "Mcp-Method"
	HeaderName        = "Mcp-Name"
	HeaderParamPrefix = "Mcp-Param-"
	HeaderLastEvent   = "Last-Event-Id"
)

// The media types of Streamable HTTP.
const TypeJSON, TypeEvents = "application/json", "text/event-stream"

// AcceptsEvents reports whether a client asks for SSE by name. A plain script
// that sends "*/*", or nothing, expects JSON.
func AcceptsEvents(h http.Header) bool {
	return slices.ContainsFunc(h["Accept"], func(accepted string) bool { return strings.Contains(accepted, TypeEvents) })
}

// RetryAfter says in an error response, and in its header, when to try again.
func RetryAfter(f Frame, wait time.Duration) (Frame, http.Header) {
	data := Set(nil, "retry_after_ms", strconv.AppendInt(nil, wait.Milliseconds(), 10))
	return f.With("error", Set(f.Error, "data", data)), http.Header{"Retry-After": {strconv.Itoa(int(math.Ceil(wait.Seconds())))}}
}

// AskedWait returns the wait that a response's Retry-After asks for, or zero.
func AskedWait(h http.Header) time.Duration {
	if date, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return max(0, time.Until(date))
	}
	seconds, _ := strconv.ParseUint(h.Get("Retry-After"), 10, 31)
	return time.Duration(seconds) * time.Second
}

// Secrets returns the words of a URL and its headers that are long enough to be a credential.
func Secrets(u *url.URL, h http.Header) []string {
	const minSecret = 6 // a shorter one is a word, such as "mcp"
	password, _ := u.User.Password()
	words := []string{u.RawQuery, u.User.Username(), password, strings.ReplaceAll(u.Path, "/", " ")}
	words = append(words, slices.Concat(slices.AppendSeq(slices.Collect(maps.Values(h)), maps.Values(u.Query()))...)...)
	return slices.DeleteFunc(strings.Fields(strings.Join(words, " ")), func(word string) bool { return len(word) < minSecret })
}

// RequestRevision returns the revision in a message's _meta, which is empty on a legacy one.
func RequestRevision(f Frame) Revision { return Revision(String(Get(f.Params, "_meta", metaVersion))) }

// Mirror sets the headers that repeat a modern message, and does nothing for a
// legacy one. params are those of the tool that it calls, if any.
func Mirror(h http.Header, f Frame, params []HeaderParam) {
	revision := RequestRevision(f)
	if !revision.Modern() {
		return
	}
	h.Set(HeaderVersion, encodeHeader(string(revision)))
	h.Set(HeaderMethod, encodeHeader(f.Method))
	if name := mirroredName(f); name != nil {
		h.Set(HeaderName, encodeHeader(String(name)))
	}
	for _, p := range params {
		if text, ok := headerText(p.value(f)); ok {
			h.Set(p.header, encodeHeader(text))
		}
	}
}

// CheckMirror refuses a request whose headers and body disagree, if either says
// that it is modern. params are those of the tool that it calls, if known.
func CheckMirror(h http.Header, f Frame, params []HeaderParam) *Fault {
	revision := RequestRevision(f)
	if !f.IsRequest() || !revision.Modern() && !Revision(h.Get(HeaderVersion)).Modern() {
		return nil
	}
	// A body that lacks its version is the server's to refuse, with another code.
	if revision != "" && !slices.Equal(h.Values(HeaderVersion), []string{string(revision)}) {
		return mismatch(HeaderVersion)
	}
	if !slices.Equal(h.Values(HeaderMethod), []string{f.Method}) {
		return mismatch(HeaderMethod)
	}
	if name := mirroredName(f); kind(name) == '"' && !mirrors(h.Values(HeaderName), name) {
		return mismatch(HeaderName)
	}
	for _, p := range params {
		if !mirrors(h.Values(p.header), p.value(f)) {
			return mismatch(p.header)
		}
	}
	return nil
}

func mismatch(header string) *Fault {
	return &Fault{Code: CodeHeaderMismatch, Reason: "the " + header + " header is missing or does not match the body"}
}

func mirroredName(f Frame) []byte {
	switch f.Method {
	case MethodCall, MethodPrompt:
		return Get(f.Params, "name")
	case MethodRead:
		return Get(f.Params, "uri")
	case MethodTaskGet, MethodTaskUpdate, MethodTaskCancel:
		return Get(f.Params, "taskId")
	}
	return nil
}

// HeaderParam is an argument that a tool wants repeated in a header.
type HeaderParam struct {
	header string
	path   []string // from the params
}

func (p HeaderParam) value(f Frame) []byte { return Get(f.Params, p.path...) }

// HeaderParams finds the properties of an input schema that have x-mcp-header.
func HeaderParams(inputSchema []byte) []HeaderParam {
	if !bytes.Contains(inputSchema, []byte("x-mcp-header")) || Depth(inputSchema) > MaxDepth {
		return nil
	}
	return appendHeaderParams(nil, inputSchema, []string{"arguments"})
}

func appendHeaderParams(params []HeaderParam, schema []byte, parent []string) []HeaderParam {
	for name, property := range Members(Get(schema, "properties")) {
		path := append(slices.Clip(parent), string(name))
		if header := String(Get(property, "x-mcp-header")); IsHeaderName(header) {
			params = append(params, HeaderParam{http.CanonicalHeaderKey(HeaderParamPrefix + header), path})
		}
		params = appendHeaderParams(params, property, path)
	}
	return params
}

// IsHeaderName reports whether HTTP allows a header of that name.
func IsHeaderName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(c rune) bool {
		return c <= ' ' || c > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, c)
	})
}

// mirrors reports whether a header's values are right for a JSON value.
func mirrors(values []string, value []byte) bool {
	want, ok := headerText(value)
	if !ok || len(values) != 1 {
		return !ok && len(values) == 0
	}
	got, ok := decodeHeader(values[0])
	if ok && ID(value).isNumber() {
		got, ok = integerText(got)
	}
	return ok && got == want
}

// headerText spells a string, a boolean or an integer; nothing else is mirrored.
func headerText(value []byte) (string, bool) {
	switch kind(value) {
	case '"':
		return String(value), true
	case 't', 'f':
		return string(value), true
	}
	return integerText(string(value))
}

func integerText(number string) (string, bool) {
	n, err := strconv.ParseFloat(number, 64)
	return strconv.FormatInt(int64(n), 10), err == nil && n == math.Trunc(n) && math.Abs(n) < 1<<53
}

const base64Open, base64Close = "=?base64?", "?="

func cutBase64(value string) (string, bool) {
	inner, opens := strings.CutPrefix(value, base64Open)
	inner, closes := strings.CutSuffix(inner, base64Close)
	return inner, opens && closes
}

func unprintable(c rune) bool { return c < ' ' || c > '~' }

func encodeHeader(text string) string {
	if _, wrapped := cutBase64(text); wrapped || strings.ContainsFunc(text, unprintable) || strings.Trim(text, " ") != text {
		return base64Open + base64.StdEncoding.EncodeToString([]byte(text)) + base64Close
	}
	return text
}

func decodeHeader(value string) (string, bool) {
	if inner, wrapped := cutBase64(value); wrapped {
		text, err := base64.StdEncoding.DecodeString(inner)
		return string(text), err == nil
	}
	return value, !strings.ContainsFunc(value, func(c rune) bool { return c != '\t' && unprintable(c) })
}
