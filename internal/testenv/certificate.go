package testenv

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

// Certificate saves the certificate of net/http's tests. It returns the flags
// that give it to "decklog serve", and a transport that trusts it.
func Certificate(t testing.TB) (flags []string, trusting *http.Transport) {
	s := httptest.NewUnstartedServer(nil)
	s.EnableHTTP2 = true
	s.StartTLS()
	s.Close()
	key, err := x509.MarshalPKCS8PrivateKey(s.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	for flag, block := range map[string]*pem.Block{"tls-cert": {Type: "CERTIFICATE", Bytes: s.Certificate().Raw}, "tls-key": {Type: "PRIVATE KEY", Bytes: key}} {
		path := filepath.Join(t.TempDir(), flag)
		if err := os.WriteFile(path, pem.EncodeToMemory(block), 0o600); err != nil {
			t.Fatal(err)
		}
		flags = append(flags, "--"+flag, path)
	}
	return flags, s.Client().Transport.(*http.Transport)
}
