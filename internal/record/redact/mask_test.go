package redact

import (
	"strings"
	"testing"
)

func TestMask(t *testing.T) {
	long := strings.Repeat("words ", 5000)
	opaque := strings.Repeat("aB3xQ9", 10)
	for name, c := range map[string][3]string{ // the result, at Secrets, at All; empty means as before
		"text": {
			string(textResult(long + "pin=12 k@example.org")),
			string(textResult(long + "pin=[secret] k@example.org")),
			string(textResult(long + "pin=[secret] [email]")),
		},
		"types and spacing": {
			`{"structuredContent": {"pin": [1234, "x", true, null], "name": "Kim", "body": "hi", "n": 1e3}}`,
			`{"structuredContent": {"pin": [0, "[secret]", true, null], "name": "Kim", "body": "hi", "n": 1e3}}`,
			`{"structuredContent": {"pin": [0, "[secret]", true, null], "name": "[redacted]", "body": "hi", "n": 1e3}}`,
		},
		"JSON text": {string(textResult("{\n \"pin\": \"x\"\n}")), string(textResult("{\n \"pin\": \"[secret]\"\n}"))},
		"keys":      {`{"structuredContent":{"a@example.org":1,"b\u0040example.org":2}}`, "", `{"structuredContent":{"[email]":1,"[email]#2":2}}`},
		"pair":      {`{"structuredContent":{"name":"api_key","value":"pear-1180"}}`, `{"structuredContent":{"name":"api_key","value":"[secret]"}}`},
		"error":     {`{"code":-1,"message":"pin=1","data":{"otp":"x"}}`, `{"code":-1,"message":"pin=[secret]","data":{"otp":"[secret]"}}`},
		"envelope": {`{"content":[{"type":"image","data":"` + opaque + `"},{"type":"resource_link","name":"a"}],"requestState":"` + opaque +
			`","inputRequests":{"a":{"properties":{"password":{"type":"string"}}}},"task":{"taskId":"` + opaque + `"}}`},
		"not JSON": {`{"content":[pin`, unreadable},
	} {
		result, want := []byte(c[0]), c[0]
		for level := Nothing; level <= All; level++ {
			if c[level] != "" {
				want = c[level]
			}
			got := Mask(result, level)
			if string(got) != want {
				t.Errorf("%s at level %d: got …%s", name, level, got[max(0, len(got)-200):])
			}
			if want == c[0] && &got[0] != &result[0] {
				t.Errorf("%s at level %d: copied a result that it did not change", name, level)
			}
		}
	}
}

func TestMaskLetsNothingThroughBelowItsDepth(t *testing.T) {
	got := Mask([]byte(`{"structuredContent":`+strings.Repeat("[", 1e6)+`{"pin":"pear"}`+strings.Repeat("]", 1e6)+`}`), Secrets)
	if err := Check(got); err != nil || strings.Contains(string(got), "pear") {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}
