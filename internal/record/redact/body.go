// Package redact cleans bodies before they are stored.
package redact

// Body is cleaned JSON. Only this package can fill one. The zero value is null.
type Body struct{ json []byte }

// Stored wraps a body that was read back from a journal, a store or an export.
func Stored(json []byte) Body {
	if len(json) == 0 || string(json) == "null" {
		return Body{}
	}
	return Body{json: json}
}

// JSON returns the body as valid JSON. The caller must not change it.
func (b Body) JSON() []byte {
	if b.json == nil {
		return []byte("null")
	}
	return b.json
}
