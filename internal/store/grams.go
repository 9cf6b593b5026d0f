package store

import (
	"context"
	"database/sql"
	"encoding/binary"
	"math/bits"
	"time"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
)

// The index of text is a signature file. Rows are taken in blocks, in the order
// of storing, and a block has a Bloom filter of its grams: its runs of four
// bytes. A block that lacks one of a text's grams cannot hold that text. As with
// terms, the index only tells a scan where to skip to.
//
// It reaches up to a mark, so rows that an older binary stored are taken in too.
// Stored indexes depend on gramBits and on the text that a row gives.
const (
	gramBytes   = 4
	blockText   = 128 << 10 // bytes
	filterWords = 1 << 12   // before it is shrunk

	indexAfter = 256  // rows past the mark; a batch of this many is never read back
	indexChunk = 4096 // a search that finds this many past the mark indexes them first
	// catchUpTime bounds that. The next search goes on from there.
	catchUpTime = 10 * time.Second
)

var gramsTable = bulkTable{target: "call_grams (seq, first_ms, last_ms, bitmap)", types: []string{"bigint", "bigint", "bigint", "bytea"}}

// gramBits returns the three bits of one word that stand for the gram at the start of
// text. Each block has its own seed, or a word that collided with a common one would do so everywhere.
func gramBits(text []byte, seed uint64) (word, mask uint64) {
	h := uint64(binary.LittleEndian.Uint32(text)) * seed
	return h >> 52, 1<<(h>>46&63) | 1<<(h>>40&63) | 1<<(h>>34&63)
}

// appendClient puts a client's name among the text. Rows from before there was
// such a filter have no term for it.
func appendClient(text []byte, client string) []byte {
	return append(append(append(text, "\x01\x01"...), client...), 1)
}

// block is the signature of some rows.
type block struct {
	first, last int64  // milliseconds
	bitmap      []byte // the seed, then the filter's words
}

func makeBlocks(rows []*calllog.Row) (blocks []block) {
	var text []byte
	var filter [filterWords]uint64
	for len(rows) > 0 {
		b, seed := block{first: endOfTime}, fnv(0, rows[0].ID)*0x9e3779b97f4a7c15|1
		clear(filter[:])
		for size := 0; size < blockText && len(rows) > 0; rows = rows[1:] {
			ms, _ := idTime(rows[0].ID) // a stored id has been checked
			b.first, b.last = min(b.first, ms), max(b.last, ms)
			text = appendClient(rows[0].AppendText(text[:0]), rows[0].Client)
			size += len(text)
			addGrams(&filter, text, seed)
		}
		words := shrink(filter[:])
		b.bitmap = binary.LittleEndian.AppendUint64(make([]byte, 0, 8+8*len(words)), seed)
		for _, word := range words {
			b.bitmap = binary.LittleEndian.AppendUint64(b.bitmap, word)
		}
		blocks = append(blocks, b)
	}
	return blocks
}

func addGrams(filter *[filterWords]uint64, text []byte, seed uint64) {
	for i := range len(text) - gramBytes + 1 {
		word, mask := gramBits(text[i:i+gramBytes], seed)
		filter[word] |= mask
	}
}

// shrink folds a filter in half for as long as that leaves most of its bits clear.
func shrink(filter []uint64) []uint64 {
	set := 0
	for _, word := range filter {
		set += bits.OnesCount64(word)
	}
	for half := len(filter) / 2; half > 0 && set <= 32*half; half /= 2 {
		for i, word := range filter[half:] {
			filter[i] |= word
		}
		filter = filter[:half]
	}
	return filter
}

func mayHold(bitmap, text []byte) bool {
	for words := len(bitmap)/8 - 1; len(text) >= gramBytes && words > 0; text = text[1:] {
		word, mask := gramBits(text, binary.LittleEndian.Uint64(bitmap))
		if binary.LittleEndian.Uint64(bitmap[8+int(word)%words*8:])&mask != mask {
			return false
		}
	}
	return true
}

func indexedUpTo(ctx context.Context, tx *tx) (seq int64, err error) {
	err = tx.QueryRowContext(ctx, `SELECT coalesce(max(seq), 0) FROM call_grams`).Scan(&seq)
	return seq, err
}

// indexText moves the mark on after a batch of n rows, once that is worth the
// writes. Stored is the last seq before the batch, and fresh is the blocks of
// every row after it, or nil.
func indexText(ctx context.Context, tx *tx, stored int64, n int, fresh []block) error {
	indexed, err := indexedUpTo(ctx, tx)
	if err != nil || stored-indexed+int64(n) < indexAfter {
		return err
	}
	if stored-indexed > indexAfter {
		fresh = nil
	}
	if fresh == nil {
		stored = endOfTime
	}
	blocks, end, err := readBlocks(ctx, tx, indexed, stored, 2*(indexAfter+n)) // so that it gains on a backlog
	if err == nil && fresh != nil {
		err = tx.QueryRowContext(ctx, `SELECT max(seq) FROM calls`).Scan(&end)
	}
	if err != nil {
		return err
	}
	return insertBlocks(ctx, tx, append(blocks, fresh...), end)
}

// readBlocks makes the blocks of the first rows after one seq and up to another,
// and returns the seq that they reach.
func readBlocks(ctx context.Context, tx *tx, after, upTo int64, limit int) (blocks []block, end int64, err error) {
	var fields sql.RawBytes
	var arguments, result []byte
	rows, err := queryAll(ctx, tx, func(rows *sql.Rows) (*calllog.Row, error) {
		row := new(calllog.Row)
		err := rows.Scan(&end, &row.ID, &fields, &arguments, &result)
		_ = unpackFields(fields, row) // a damaged row must not stop new ones from being stored
		row.Arguments, row.Result = redact.Stored(arguments), redact.Stored(result)
		return row, err
	}, `SELECT seq, id, fields, arguments, result FROM calls WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3`, after, upTo, limit)
	return makeBlocks(rows), end, err
}

// insertBlocks needs no lock: a row that is in two blocks is only found twice over.
func insertBlocks(ctx context.Context, tx *tx, blocks []block, end int64) error {
	var values []any
	for _, b := range blocks {
		values = append(values, end, b.first, b.last, b.bitmap)
	}
	_, err := gramsTable.insert(ctx, tx, values)
	return err
}

// catchUp indexes a backlog, such as an upgrade leaves, for little more than a
// scan of it would cost. A store that cannot be written is scanned instead.
func (s *Store) catchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, catchUpTime)
	defer cancel()
	for {
		var end int64
		blocks, err := fetch(ctx, s, func(tx *tx) (blocks []block, err error) {
			t, err := readTail(ctx, tx)
			if err == nil && t.rows == indexChunk {
				blocks, end, err = readBlocks(ctx, tx, t.after, endOfTime, indexChunk)
			}
			return blocks, err
		})
		if err != nil || blocks == nil || s.write(ctx, unsynced, func(tx *tx) error { return insertBlocks(ctx, tx, blocks, end) }) != nil {
			return
		}
	}
}

// tail describes the rows past the mark, or the first indexChunk of them.
type tail struct {
	after           int64
	rows            int
	firstID, lastID string
}

func readTail(ctx context.Context, tx *tx) (t tail, err error) {
	if t.after, err = indexedUpTo(ctx, tx); err != nil {
		return t, err
	}
	err = tx.QueryRowContext(ctx, `
		SELECT count(*), coalesce(min(id), ''), coalesce(max(id), '') FROM (SELECT id FROM calls WHERE seq > $1 ORDER BY seq LIMIT $2) tail`,
		t.after, indexChunk).Scan(&t.rows, &t.firstID, &t.lastID)
	return t, err
}
