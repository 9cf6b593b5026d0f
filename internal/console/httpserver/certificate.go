package httpserver

import (
	"crypto/tls"
	"os"
	"sync"
	"time"
)

// certificate is a pair of files that is read again once it has been renewed.
type certificate struct {
	certFile, keyFile string

	mu       sync.Mutex // guards the rest
	pair     *tls.Certificate
	modified time.Time
}

func (c *certificate) load() error {
	file, err := os.Stat(c.certFile)
	if err != nil || c.pair != nil && (!file.Mode().IsRegular() || file.ModTime().Equal(c.modified)) { // a pipe is read once
		return err
	}
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err == nil {
		c.pair, c.modified = &pair, file.ModTime()
	}
	return err
}

func (c *certificate) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.load() // halfway through a renewal the files do not match, and the old pair serves
	return c.pair, nil
}
