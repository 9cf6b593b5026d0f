package upstream

import (
	"crypto/tls"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
)

// Go's HTTP/2 client repeats a POST whose stream is reset, and so would repeat a call.
func TestServerThatOffersHTTP2IsSpokenToInHTTP1(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.EnableHTTP2, server.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	defer server.Close()
	address, _ := url.Parse(server.URL)
	r := NewRemote(address, nil, slog.New(slog.DiscardHandler))
	defer r.Close()
	r.transport.TLSClientConfig = &tls.Config{RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	response, err := r.do(t.Context(), nil, request{method: http.MethodPost, url: address, header: http.Header{}})
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.ProtoMajor != 1 {
		t.Errorf("it was spoken to in %s", response.Proto)
	}
}
