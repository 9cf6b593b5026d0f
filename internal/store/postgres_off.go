//go:build decklog_nopostgres

package store

import "errors"

func openPostgres(string) (database, string, error) {
	return nil, "", errors.New("this program has no PostgreSQL driver: build it without the tag decklog_nopostgres")
}
