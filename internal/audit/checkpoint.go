package audit

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/human"
)

// maxNote bounds a checkpoint or key file; ours are about 250 bytes.
const maxNote = 64 << 10

// Checkpoint is what a chain held at one moment, under a checked signature.
type Checkpoint struct {
	Workspace string
	Size      int64
	Root      tlog.Hash

	own bool // decklog kept it, and nobody brought it
}

func origin(k home.Key, workspace string) string {
	// A key's name may hold neither a space nor a plus sign.
	return fmt.Sprintf("decklog/%s/%s", k.Fingerprint(), strings.ReplaceAll(url.QueryEscape(workspace), "+", "%20"))
}

// keyPair derives from k the keys of a workspace's checkpoints. Each workspace has
// a pair of its own, named like the origin of its checkpoints.
func keyPair(k home.Key, workspace string) (private note.Signer, public PublicKey, err error) {
	seed := k.Derive("audit checkpoint " + workspace)
	privateText, publicText, err := note.GenerateKey(bytes.NewReader(seed), origin(k, workspace))
	if err == nil {
		private, err = note.NewSigner(privateText)
	}
	if err != nil {
		return nil, public, fmt.Errorf("derive the checkpoint key: %w", err)
	}
	public, err = parsePublicKey(publicText)
	return private, public, err
}

// PublicKeyOf returns what an auditor needs to check a workspace's checkpoints.
func PublicKeyOf(k home.Key, workspace string) (PublicKey, error) {
	_, public, err := keyPair(k, workspace)
	return public, err
}

// Checkpoint verifies the whole trail and returns a C2SP tlog-checkpoint of it.
// A broken chain is never signed: the error is then a *Fault.
func (t Trail) Checkpoint(ctx context.Context, k home.Key, against ...*Checkpoint) ([]byte, error) {
	v := newVerifier(t.Workspace, against...)
	if err := v.readTrail(ctx, t); err != nil {
		return nil, err
	}
	return v.sign(k)
}

// sign returns the checkpoint of the entries that have passed.
func (v *verifier) sign(k home.Key) ([]byte, error) {
	return Sign(k, v.workspace, fmt.Sprintf("%s\n%d\n%s\n", origin(k, v.workspace), v.tree.size, v.tree.root()))
}

// Sign returns text as a signed note. Its first line must say what it is.
func Sign(k home.Key, workspace, text string) ([]byte, error) {
	private, _, err := keyPair(k, workspace)
	if err != nil {
		return nil, err
	}
	return note.Sign(&note.Note{Text: text}, private)
}

// PublicKey checks the checkpoints of one workspace.
type PublicKey struct {
	text     string
	verifier note.Verifier
}

// String is the key in the signed-note format, as ReadPublicKey reads it.
func (p PublicKey) String() string { return p.text }

// Fingerprint is the SHA-256 of the key's file. The key's name is no such thing: anyone can take it.
func (p PublicKey) Fingerprint() string { return TextHash(p.text + "\n") }

// ClaimsKeyFile reports whether the key is named after the key file with this fingerprint.
func (p PublicKey) ClaimsKeyFile(fingerprint string) bool {
	return strings.HasPrefix(p.text, "decklog/"+fingerprint+"/")
}

// Open returns the text of a note, if this key signed it.
func (p PublicKey) Open(signed []byte) (string, error) {
	n, err := note.Open(signed, note.VerifierList(p.verifier))
	if err != nil {
		return "", errors.New("it was changed after it was signed, or is of another key")
	}
	return n.Text, nil
}

// ReadPublicKey reads what 'decklog audit pubkey' printed.
func ReadPublicKey(r io.Reader) (PublicKey, error) {
	lines, err := readNote(r)
	if err != nil {
		return PublicKey{}, err
	}
	return parsePublicKey(strings.Join(lines, "\n"))
}

func parsePublicKey(text string) (PublicKey, error) {
	verifier, err := note.NewVerifier(text)
	if err != nil {
		return PublicKey{}, errors.New("not a public key: expected the one line that 'decklog audit pubkey' prints")
	}
	return PublicKey{text: text, verifier: verifier}, nil
}

var errNotCheckpoint = errors.New("not a checkpoint: expected an origin, a size, a root and a signature, as 'decklog audit checkpoint' prints them")

// ReadCheckpoint reads a checkpoint, and returns it only if this key signed it.
func (p PublicKey) ReadCheckpoint(r io.Reader) (*Checkpoint, error) { return ReadCheckpoint(r, p) }

// ReadNote reads the file of a checkpoint whose key is not known yet.
func ReadNote(r io.Reader) ([]byte, error) { return human.ReadText(r, maxNote) }

// ReadCheckpoint reads a checkpoint, and returns it only if one of the keys signed it. There must be one.
func ReadCheckpoint(r io.Reader, keys ...PublicKey) (*Checkpoint, error) {
	lines, err := readNote(r)
	if err != nil {
		return nil, err
	}
	if len(lines) < 4 {
		return nil, errNotCheckpoint
	}
	origin, size, root := lines[0], lines[1], lines[2]
	p := keys[max(slices.IndexFunc(keys, func(k PublicKey) bool { return k.verifier.Name() == origin }), 0)]

	// The signature covers exact bytes, so restore the layout that was signed.
	signed := strings.Join(lines[:3], "\n") + "\n\n" + strings.Join(lines[3:], "\n") + "\n"
	_, err = note.Open([]byte(signed), note.VerifierList(p.verifier))
	if _, ok := errors.AsType[*note.InvalidSignatureError](err); ok {
		return nil, errors.New("the checkpoint's signature is not valid: it was changed after it was signed")
	}
	if _, ok := errors.AsType[*note.UnverifiedNoteError](err); ok || err == nil && origin != p.verifier.Name() {
		return nil, fmt.Errorf("the checkpoint is of another workspace or key: its origin is %.200q, and the key is for %q", origin, p.verifier.Name())
	}
	if err != nil {
		return nil, errNotCheckpoint
	}
	return parseCheckpoint(origin, size, root)
}

func parseCheckpoint(origin, size, root string) (*Checkpoint, error) {
	workspace, originErr := url.QueryUnescape(origin[strings.LastIndexByte(origin, '/')+1:])
	n, sizeErr := strconv.ParseUint(size, 10, 63)
	hash, rootErr := base64.StdEncoding.DecodeString(root)
	if errors.Join(originErr, sizeErr, rootErr) != nil || len(hash) != tlog.HashSize {
		return nil, errNotCheckpoint
	}
	return &Checkpoint{Workspace: workspace, Size: int64(n), Root: tlog.Hash(hash)}, nil
}

// readNote returns the lines of a short file that are not blank.
func readNote(r io.Reader) ([]string, error) {
	text, err := ReadNote(r)
	if err != nil {
		return nil, err
	}
	var lines []string
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines, nil
}
