package telemetry

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/human"
)

// signal is a kind of telemetry, as its URL's path spells it.
type signal string

const (
	traces  signal = "traces"
	metrics signal = "metrics"
)

const (
	envPrefix    = "OTEL_EXPORTER_OTLP_"
	httpProtobuf = "http/protobuf"
	httpJSON     = "http/json"
)

func getenv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// positive reads a variable's number. As the standard asks, a bad one counts as unset.
func positive(value string, unset int) int {
	if n, err := strconv.ParseInt(value, 10, 32); err == nil && n > 0 {
		return int(n)
	}
	return unset
}

func milliseconds(value string, unset time.Duration) time.Duration {
	return cmp.Or(time.Duration(positive(value, 0))*time.Millisecond, unset)
}

// setting returns the signal's own variable if that is set, or else the shared one.
func (s signal) setting(suffix string) (name, value string) {
	name = envPrefix + strings.ToUpper(string(s)) + "_" + suffix
	if getenv(name) == "" {
		name = envPrefix + suffix
	}
	return name, getenv(name)
}

// wanted reports whether the variables ask for this signal in a way that we
// speak. Errors here quote no value, which could hold a credential.
func (s signal) wanted() (bool, error) {
	choiceName := "OTEL_" + strings.ToUpper(string(s)) + "_EXPORTER"
	choice := strings.Split(strings.ReplaceAll(strings.ToLower(cmp.Or(getenv(choiceName), "otlp")), " ", ""), ",")
	if _, endpoint := s.setting("ENDPOINT"); endpoint == "" || strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true") || slices.Contains(choice, "none") {
		return false, nil
	}
	if !slices.Contains(choice, "otlp") {
		return false, fmt.Errorf("%s names an exporter that decklog lacks; it has otlp and none", choiceName)
	}
	if name, protocol := s.protocol(); protocol != httpProtobuf && protocol != httpJSON {
		return false, fmt.Errorf("%s names a protocol that decklog does not speak; use http/protobuf or http/json, which collectors take on port 4318", name)
	}
	return true, nil
}

func (s signal) protocol() (name, value string) {
	name, value = s.setting("PROTOCOL")
	return name, strings.ToLower(cmp.Or(value, httpProtobuf))
}

func (s signal) endpoint() (*url.URL, error) {
	name, value := s.setting("ENDPOINT")
	u, err := human.ParseURL(value)
	if err != nil {
		return nil, fmt.Errorf("%s must be an http:// or https:// URL", name)
	}
	if name == envPrefix+"ENDPOINT" {
		u = u.JoinPath("v1", string(s))
	}
	return u, nil
}

func (s signal) headers() (http.Header, error) {
	header := http.Header{}
	name, list := s.setting("HEADERS")
	for pair := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, escaped, ok := strings.Cut(pair, "=")
		value, err := url.PathUnescape(escaped)
		if !ok || err != nil {
			return nil, fmt.Errorf("%s must be a list of key=value, with values percent-encoded", name)
		}
		header.Set(strings.TrimSpace(key), strings.TrimSpace(value))
	}
	return header, nil
}

func (s signal) tls() (*tls.Config, error) {
	config := new(tls.Config)
	if name, path := s.setting("CERTIFICATE"); path != "" {
		pem, err := os.ReadFile(path)
		config.RootCAs = x509.NewCertPool()
		if err != nil || !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s must name a readable file of PEM certificates", name)
		}
	}
	if name, path := s.setting("CLIENT_CERTIFICATE"); path != "" {
		_, keyPath := s.setting("CLIENT_KEY")
		pair, err := tls.LoadX509KeyPair(path, keyPath)
		if err != nil {
			return nil, fmt.Errorf("%s and its key: %w", name, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
