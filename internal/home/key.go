package home

import (
	"bytes"
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	minKeySize = 32
	maxKeySize = 64 << 10
)

// Key is the secret from which every digest, signature and cipher key derives.
type Key struct {
	secret []byte
	path   string
	file   fs.FileInfo // nil if the key is not from its file
}

// LostKey stands in for a key whose file is missing, so that reads can go on.
// It is random, and never passes Check.
func LostKey(path string) Key { return Key{secret: newSecret(), path: path} }

// Path is that of the key's file.
func (k Key) Path() string { return k.path }

// Check fails if the key's file is gone or holds another. Otherwise it costs one stat.
func (k Key) Check() error {
	if k.file != nil && !k.file.Mode().IsRegular() { // a pipe is read only once
		return nil
	}
	now, err := os.Stat(k.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("the key file %s is missing", k.path)
	case k.file == nil:
		return fmt.Errorf("the key file %s was missing when this process started", k.path)
	case err != nil: // such as a folder that we may no longer enter
		return nil
	case os.SameFile(now, k.file) && now.Size() == k.file.Size() && now.ModTime().Equal(k.file.ModTime()):
		return nil
	}
	if again, _ := LoadKey(k.path); !bytes.Equal(again.secret, k.secret) {
		return fmt.Errorf("the key file %s has changed since this process started", k.path)
	}
	return nil
}

// Derive returns 32 bytes that serve this purpose and no other.
func (k Key) Derive(purpose string) []byte {
	derived, err := hkdf.Key(sha256.New, k.secret, nil, "decklog "+purpose, 32)
	if err != nil {
		panic(err) // only for a length that SHA-256 cannot give
	}
	return derived
}

// Cipher returns AES-256-GCM, with random nonces, under the key for this purpose.
func (k Key) Cipher(purpose string) cipher.AEAD {
	block, _ := aes.NewCipher(k.Derive(purpose))   // a derived key has the right length
	aead, _ := cipher.NewGCMWithRandomNonce(block) // it refuses only a cipher that is not AES
	return aead
}

// Fingerprint tells key files apart, and reveals nothing of them. It is the 16
// hex digits in the origin of a checkpoint.
func (k Key) Fingerprint() string { return hex.EncodeToString(k.Derive("audit origin")[:8]) }

// KeyPath is the key file that is named, or else the home's own.
func (h Home) KeyPath(named string) string { return cmp.Or(named, h.KeyFile()) }

// Key loads keyFile. With none named it loads the home's own, and makes that
// on first use.
func (h Home) Key(keyFile string) (Key, error) {
	if keyFile != "" {
		return LoadKey(keyFile)
	}
	return LoadOrCreateKey(h.KeyFile())
}

// LoadOrCreateKey makes the key file, and its folder, if it is missing.
func LoadOrCreateKey(path string) (Key, error) {
	if key, err := LoadKey(path); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if err := createKey(path); err != nil {
		return Key{}, fmt.Errorf("create the key file: %w", err)
	}
	return LoadKey(path)
}

// LoadKey reads a key file. Every byte counts, a final newline too.
func LoadKey(path string) (Key, error) {
	f, err := os.Open(path)
	if err != nil {
		return Key{}, fmt.Errorf("read the key file: %w", err)
	}
	defer f.Close()
	file, err := f.Stat()
	if err != nil {
		return Key{}, fmt.Errorf("read the key file: %w", err)
	}
	secret, err := io.ReadAll(io.LimitReader(f, maxKeySize+1))
	if err != nil {
		return Key{}, fmt.Errorf("read the key file: %w", err)
	}
	if len(secret) < minKeySize || len(secret) > maxKeySize {
		return Key{}, fmt.Errorf("the key file %s must hold from %d to %d random bytes", path, minKeySize, maxKeySize)
	}
	return Key{secret: secret, path: path, file: file}, nil
}

func newSecret() []byte {
	secret := make([]byte, minKeySize)
	rand.Read(secret)
	return secret
}

// createKey links a finished file into place, so that processes that start
// together all read the same whole key, and a crash leaves none half written.
func createKey(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), "key-*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(newSecret())
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Link(f.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Seal encrypts a former key under k.
func (k Key) Seal(former Key) []byte {
	return k.Cipher("former key").Seal(nil, nil, former.secret, nil)
}

// Unseal returns the former key, which has no file.
func (k Key) Unseal(sealed []byte) (Key, error) {
	secret, err := k.Cipher("former key").Open(nil, nil, sealed, nil)
	return Key{secret: secret}, err
}
