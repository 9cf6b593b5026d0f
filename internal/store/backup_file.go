package store

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/internal/home"
)

// A backup is backupMagic, a gzip stream of frames, the SHA-256 of all that, and
// an HMAC of that hash under the key file, or zeros. A frame is a varint length and
// its bytes. The first is a Manifest in JSON. Each other is a table's name, its
// columns and some rows, packed as in fields.go, with a tag before each value.
const (
	backupName  = "decklog backup "
	backupMagic = backupName + "1\n"
	trailerSize = 2 * sha256.Size

	frameTarget = 1 << 20 // bytes, after which a frame takes no more rows
	maxFrame    = 256 << 20
)

const (
	nullTag int64 = iota
	numberTag
	textTag
	bytesTag
)

var (
	errNotBackup   = errors.New("it is not a file that 'decklog backup' wrote")
	errAltered     = errors.New("it is cut short or altered")
	errNewerBackup = errors.New("it was written by a newer decklog, which must restore it")
)

// Manifest describes a backup.
type Manifest struct {
	Taken   time.Time `json:"taken"`
	Store   string    `json:"store"`    // its ID, or empty for the home's own database
	LastSeq int64     `json:"last_seq"` // the last that a call was given; its row may be gone
	Signer  string    `json:"signer"`   // the fingerprint of the key behind the HMAC, if any
	KeyFile []byte    `json:"key_file,omitempty"`
}

func backupMAC(key home.Key, sum []byte) []byte {
	mac := hmac.New(sha256.New, key.Derive("backup"))
	mac.Write(sum)
	return mac.Sum(nil)
}

// writeBackup wraps the frames that fill gives. key may be nil.
func writeBackup(w io.Writer, key *home.Key, fill func(frame func([]byte) error) error) error {
	out, hash := bufio.NewWriterSize(w, 1<<16), sha256.New()
	hashed := io.MultiWriter(out, hash)
	if _, err := io.WriteString(hashed, backupMagic); err != nil {
		return err
	}
	packed, _ := gzip.NewWriterLevel(hashed, gzip.BestSpeed) // the level is valid
	err := fill(func(frame []byte) error {
		_, _ = packed.Write(binary.AppendUvarint(nil, uint64(len(frame)))) // an error sticks
		_, err := packed.Write(frame)
		return err
	})
	if err == nil {
		err = packed.Close()
	}
	if err != nil {
		return err
	}
	sum, mac := hash.Sum(nil), make([]byte, sha256.Size)
	if key != nil {
		mac = backupMAC(*key, sum)
	}
	_, _ = out.Write(append(sum, mac...)) // Flush reports it
	return out.Flush()
}

// IsBackup reports whether a file starts as a backup of any version does.
func IsBackup(file io.ReaderAt) bool { return startsWith(file, backupName) }

func startsWith(file io.ReaderAt, text string) bool {
	start := make([]byte, len(text))
	_, err := file.ReadAt(start, 0)
	return err == nil && string(start) == text
}

// Backup is a file that has been found whole. It can be restored once.
type Backup struct {
	Manifest
	sum, mac []byte
	frames   *bufio.Reader
	frame    bytes.Buffer
}

// OpenBackup reads the whole file to check it, before anything relies on a part of it.
func OpenBackup(file io.ReaderAt, size int64) (*Backup, error) {
	end := size - trailerSize
	switch {
	case !IsBackup(file):
		return nil, errNotBackup
	case end < int64(len(backupMagic)):
		return nil, errAltered
	}
	hash, trailer := sha256.New(), make([]byte, trailerSize)
	if _, err := io.Copy(hash, io.NewSectionReader(file, 0, end)); err != nil {
		return nil, err
	}
	if _, err := file.ReadAt(trailer, end); err != nil {
		return nil, err
	}
	b := &Backup{sum: hash.Sum(nil), mac: trailer[sha256.Size:]}
	switch {
	case !bytes.HasPrefix(trailer, b.sum):
		return nil, errAltered
	case !startsWith(file, backupMagic):
		return nil, errNewerBackup
	}
	unpacked, err := gzip.NewReader(io.NewSectionReader(file, int64(len(backupMagic)), end-int64(len(backupMagic))))
	if err != nil {
		return nil, errAltered
	}
	b.frames = bufio.NewReader(unpacked)
	manifest, err := b.nextFrame()
	if err != nil || json.Unmarshal(manifest, &b.Manifest) != nil {
		return nil, errAltered
	}
	return b, nil
}

// Authenticate reports whether a holder of the key wrote the backup. It fails if that is only claimed.
func (b *Backup) Authenticate(key home.Key) (proved bool, err error) {
	proved = hmac.Equal(b.mac, backupMAC(key, b.sum))
	if !proved && b.Signer == key.Fingerprint() {
		return false, errAltered
	}
	return proved, nil
}

// nextFrame returns io.EOF after the last. A frame is valid until the next.
func (b *Backup) nextFrame() ([]byte, error) {
	size, err := binary.ReadUvarint(b.frames)
	if err != nil {
		return nil, err
	}
	b.frame.Reset()
	if n, err := b.frame.ReadFrom(io.LimitReader(b.frames, int64(min(size, maxFrame)))); err != nil || uint64(n) != size {
		return nil, errors.Join(errAltered, err)
	}
	return b.frame.Bytes(), nil
}

func packValue(b []byte, value any) ([]byte, error) {
	switch v := value.(type) {
	case nil:
		return binary.AppendVarint(b, nullTag), nil
	case bool: // as SQLite has it
		if v {
			return packValue(b, int64(1))
		}
		return packValue(b, int64(0))
	case int64:
		return binary.AppendVarint(binary.AppendVarint(b, numberTag), v), nil
	case string:
		return packText(binary.AppendVarint(b, textTag), v), nil
	case []byte:
		return packText(binary.AppendVarint(b, bytesTag), string(v)), nil
	}
	return nil, fmt.Errorf("a backup cannot hold a %T", value)
}

// nextValue returns a value for a column of that type.
func (u *unpacker) nextValue(columnType string) any {
	switch tag := u.nextNumber(); {
	case tag == nullTag:
		return nil
	case tag == numberTag && columnType == "BOOL":
		return u.nextNumber() != 0
	case tag == numberTag:
		return u.nextNumber()
	case tag == bytesTag, tag == textTag && columnType == "BYTEA":
		return []byte(u.nextText())
	case tag == textTag:
		return u.nextText()
	}
	u.damaged = true
	return nil
}
