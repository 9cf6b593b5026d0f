package redact

// Call is the raw material of one row.
type Call struct {
	Tool      string
	Change    bool   // not a read: ids also come from the result
	Arguments []byte // raw JSON; nil when absent
	Result    []byte // the raw result of tools/call, or nil
	Error     []byte // the raw JSON-RPC error object, or nil
	Failed    bool
	NoResult  bool // a call that reads the log: keep no result
}

// Cleaned is what may be stored of a call.
type Cleaned struct {
	Arguments, Result Body
	Records           []string
	ToolCode          string
	Truncated         bool
}

// Until the scanner arrives, everything is withheld.
const withheld = "[redacted]"

// Clean returns what may be stored of a call.
func Clean(Call, Rules) Cleaned { return Cleaned{} }

// Value returns what may be stored of a JSON value.
func Value([]byte, Rules) (b Body, truncated bool, err error) { return Body{}, false, nil }

// Text masks patterns in s.
func Text(string) string { return withheld }

// Label makes a self-declared name fit to store.
func Label(string) string { return withheld }

// Command makes a command line fit for a message.
func Command([]string) string { return withheld }

// Mask masks the result that a client receives.
func Mask(result []byte, level Level) []byte {
	if level == Nothing {
		return result
	}
	return []byte(`{"content":[]}`)
}

// Altered reports whether a stored value holds a mark.
func Altered([]byte) bool { return true }
