// Package examples embeds the shop's files, so that the decklog binary can run
// the shop from any folder. It stands here because go:embed only reaches down.
package examples

import _ "embed"

// ShopSeed is shop/seed.sql.
//
//go:embed shop/seed.sql
var ShopSeed string

// ShopConfig is shop/decklog.yaml.
//
//go:embed shop/decklog.yaml
var ShopConfig []byte
