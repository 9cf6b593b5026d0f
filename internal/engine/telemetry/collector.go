package telemetry

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wait"
	"github.com/decklog/decklog/internal/wire"
)

const (
	defaultExportTimeout = 10 * time.Second
	firstExportRetry     = 500 * time.Millisecond
)

// collector posts one signal over OTLP/HTTP. It is no faster than otlptracehttp and
// otlpmetrichttp, but at v1.48 those make a program that imports decklog 1.3 times
// as large (13 MB and 7 modules more), and add 8 MB of memory and 3 ms to its start.
type collector struct {
	http    http.Client
	url     string
	header  http.Header
	secrets []string
	json    bool
	gzip    bool
	timeout time.Duration // for one batch, with its retries

	signal  signal
	log     *slog.Logger
	failing atomic.Bool

	aborted context.Context
	abort   context.CancelFunc
}

// dial returns a collector that can encode and post. It keeps header.
func dial(endpoint *url.URL, header http.Header, tlsConfig *tls.Config) *collector {
	c := &collector{url: endpoint.String(), header: header, secrets: wire.Secrets(endpoint, header)}
	c.http.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig, ForceAttemptHTTP2: true}
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	header.Set("User-Agent", cmp.Or(header.Get("User-Agent"), "decklog"))
	header.Set("Content-Type", "application/x-protobuf")
	return c
}

// newCollector returns the one that the variables name for a signal.
func newCollector(s signal, log *slog.Logger) (*collector, error) {
	endpoint, endpointErr := s.endpoint()
	header, headerErr := s.headers()
	tlsConfig, tlsErr := s.tls()
	if err := errors.Join(endpointErr, headerErr, tlsErr); err != nil {
		return nil, err
	}
	c := dial(endpoint, header, tlsConfig)
	_, timeout := s.setting("TIMEOUT")
	c.timeout, c.signal, c.log = milliseconds(timeout, defaultExportTimeout), s, log
	if _, protocol := s.protocol(); protocol == httpJSON {
		c.json = true
		header.Set("Content-Type", "application/json")
	}
	if _, compression := s.setting("COMPRESSION"); strings.EqualFold(compression, "gzip") {
		c.gzip = true
		header.Set("Content-Encoding", "gzip")
	}
	c.aborted, c.abort = context.WithCancel(context.Background())
	return c, nil
}

// send tries a batch until its timeout, and then drops it. Only the log hears of a failure.
func (c *collector) send(ctx context.Context, batch proto.Message) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	defer context.AfterFunc(c.aborted, cancel)()

	body, err := c.encode(batch)
	if err != nil {
		c.note(err)
		return
	}
	for pause := firstExportRetry; ctx.Err() == nil; pause *= 2 {
		result := c.post(ctx, body)
		c.note(result.err)
		if !result.retry {
			break
		}
		wait.For(ctx, max(result.after, pause/2+rand.N(pause))) // so that many processes do not return at once
	}
}

// note logs when exports begin to fail and when they work again. Handed to
// the SDK, each error would go unmasked to a global handler.
func (c *collector) note(err error) {
	switch was := c.failing.Swap(err != nil); {
	case err != nil && !was:
		c.log.Warn("OpenTelemetry "+string(c.signal)+" cannot be exported; calls go on", "error", redact.Text(err.Error()))
	case err == nil && was:
		c.log.Info("OpenTelemetry " + string(c.signal) + " are exported again")
	}
}

func (c *collector) encode(batch proto.Message) ([]byte, error) {
	marshal := proto.Marshal
	if c.json {
		marshal = protojson.MarshalOptions{UseEnumNumbers: true}.Marshal
	}
	body, err := marshal(batch)
	if err != nil || !c.gzip {
		return body, err
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err = w.Write(body)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}

func (c *collector) post(ctx context.Context, body []byte) outcome {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return outcome{err: err}
	}
	req.Header = c.header.Clone()
	response, err := c.http.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return outcome{err: failure.Err, retry: true} // without the URL
	}
	defer response.Body.Close()
	result := readAnswer(response, c.secrets)
	result.status = response.StatusCode
	return result
}
