package gateway

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"io"
	"os"

	"github.com/decklog/decklog/internal/descriptors"
)

// spool keeps an answer in a temporary file until remove is called, also after an
// error. The answer is not redacted, so it is encrypted, with a key that is only in memory.
func spool(answer []byte) (_ io.Reader, remove func(), err error) {
	file, err := os.CreateTemp("", "decklog-answer-")
	if err != nil {
		return nil, func() {}, err
	}
	_ = os.Remove(file.Name()) // so that a crash leaves nothing; Windows refuses until it is closed
	remove = func() { file.Close(); _ = os.Remove(file.Name()) }
	if err := descriptors.CheckOpen(file); err != nil {
		return nil, remove, err
	}
	key, iv := make([]byte, 32), make([]byte, aes.BlockSize)
	rand.Read(key)
	block, _ := aes.NewCipher(key) // only a key of another length fails
	_, err = cipher.StreamWriter{S: cipher.NewCTR(block, iv), W: file}.Write(answer)
	stored := io.NewSectionReader(file, 0, int64(len(answer)))
	return cipher.StreamReader{S: cipher.NewCTR(block, iv), R: stored}, remove, err
}
