package config

import (
	"strings"
	"testing"
)

func TestServersSignIn(t *testing.T) {
	t.Setenv("NOTES_SECRET", "plum\n")
	const url, client = "url: https://notes.example/mcp, ", "client_credentials: {issuer: https://login.example, client_id: gateway"
	parse := func(keys string) (*Config, error) { return Parse("f", []byte("servers: {notes: {"+keys+"}}")) }
	c, err := parse(url + "caller_header: x-caller, " + client + ", client_secret: ${NOTES_SECRET}, scopes: [a, b], resource: false}")
	want := ClientCredentials{Issuer: "https://login.example", ID: "gateway", Secret: "plum", Scope: "a b", NoResource: true}
	if err != nil || c.Servers[0].ClientCredentials != want || c.Servers[0].CallerHeader != "X-Caller" {
		t.Fatalf("got %+v, %v", c, err)
	}
	if strings.Contains(strings.Join(c.ServerEnviron(), " "), "NOTES_SECRET") {
		t.Error("servers inherit the secret")
	}
	for keys, want := range map[string]string{
		url + client + "}": "either client_secret or private_key_file",
		url + client + ", client_secret: s}, headers: {authorization: t}": "not both",
		url + "client_credentials: {client_id: a, client_secret: s}":      "issuer",
		url + "caller_header: mcp-name":                                   "such as X-Caller",
		url + "caller_header: Authorization":                              "such as X-Caller",
		"command: [notes], caller_header: X-Caller":                       "go with a url",
	} {
		if _, err := parse(keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", keys, err, want)
		}
	}
}
