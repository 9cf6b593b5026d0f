package human

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"
)

// A scheme has two letters or more, so that a Windows drive is none.
var urlStart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]{1,31}:/`) })

// CheckPath refuses a URL where a local path belongs, which would otherwise become
// a folder named "s3:". The error shows only the scheme, since the rest may hold a password.
func CheckPath(path string) error {
	if !strings.Contains(path, ":/") || !urlStart().MatchString(path) {
		return nil
	}
	scheme, _, _ := strings.Cut(path, ":")
	return fmt.Errorf("expected a local path, not a URL (%s:); to use remote storage, mount it and give the path", scheme)
}

// ParseURL reads an HTTP address.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("expected an http:// or https:// URL")
	}
	return u, nil
}
