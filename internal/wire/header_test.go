package wire

import (
	"net/http"
	"reflect"
	"testing"
)

func TestHeadersMirrorTheBody(t *testing.T) {
	params := HeaderParams([]byte(`{"properties":{"city":{"x-mcp-header":"City"},"gone":{"x-mcp-header":"Gone"},"odd":{"x-mcp-header":"a b"},
		"page":{"properties":{"size":{"x-mcp-header":"size"}}}}}`))
	f := Request(ID("1"), MethodCall, []byte(`{"name":"find","arguments":{"city":"Łódź","gone":null,"odd":"x","page":{"size":2e1}},
		"_meta":{"`+metaVersion+`":"2026-07-28"}}`))
	h := http.Header{}
	Mirror(h, f, params)
	want := http.Header{
		HeaderVersion: {"2026-07-28"}, HeaderMethod: {MethodCall}, HeaderName: {"find"},
		"Mcp-Param-City": {"=?base64?xYHDs2TFug==?="}, "Mcp-Param-Size": {"20"},
	}
	if !reflect.DeepEqual(h, want) {
		t.Fatalf("got %v, want %v", h, want)
	}
	for _, c := range []struct {
		header string
		values []string
		ok     bool
	}{
		{HeaderName, []string{"=?base64?ZmluZA==?="}, true},
		{"Mcp-Param-Size", []string{"20.0"}, true},
		{HeaderName, []string{"delete"}, false},
		{HeaderName, []string{"find", "delete"}, false},
		{HeaderName, nil, false},
		{HeaderMethod, []string{MethodList}, false},
		{HeaderVersion, []string{"2025-11-25"}, false},
		{HeaderVersion, nil, false},
		{"Mcp-Param-City", []string{"Łódź"}, false},
		{"Mcp-Param-Gone", []string{""}, false},
		{"Mcp-Param-Size", []string{"21"}, false},
	} {
		changed := h.Clone()
		changed[c.header] = c.values
		if fault := CheckMirror(changed, f, params); (fault == nil) != c.ok {
			t.Errorf("%s: %q gave %v", c.header, c.values, fault)
		}
	}
	if fault := CheckMirror(http.Header{}, Request(ID("1"), MethodCall, []byte(`{"name":"find"}`)), params); fault != nil {
		t.Errorf("a legacy call gave %v", fault)
	}
}
