package httpserver

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/testenv"
)

func TestARenewedCertificateIsServedOnceItsKeyIsThere(t *testing.T) {
	files := func() (cert, key string) {
		flags, _ := testenv.Certificate(t)
		return flags[slices.Index(flags, "--tls-cert")+1], flags[slices.Index(flags, "--tls-key")+1]
	}
	var c certificate
	c.certFile, c.keyFile = files()
	if err := c.load(); err != nil {
		t.Fatal(err)
	}
	old := c.pair
	cert, key := files()
	pem, err := os.ReadFile(c.keyFile)
	for _, err := range []error{err, os.WriteFile(c.keyFile, pem[:10], 0o600), os.Rename(cert, c.certFile), os.Chtimes(c.certFile, time.Time{}, time.Now().Add(time.Hour))} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := c.current(nil); got != old {
		t.Error("half a renewal replaced the certificate")
	}
	if err := os.Rename(key, c.keyFile); err != nil {
		t.Fatal(err)
	}
	if got, _ := c.current(nil); got == old || got == nil {
		t.Error("the renewed certificate is not served")
	}
}
