package sensitive

import (
	"bytes"
	"strings"
	"sync"
)

// How vendors' keys begin. To add one, put its prefix in a list.
const (
	// Nothing else begins like these, so any ten characters make a key.
	surePrefixes = `
		ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glptt- glrt- gldt- glft- glsoat- glcbt- gloas- glagent- GR1348941
		glimt- glffct- glwt- APP_USR- access-sandbox- access-development- access-production- pdl_live_ pdl_sdbx_ pdus+_
		sk-ant- sk-proj- sk-svcacct- sk-admin- sk-or- sk-lf- sk-live- sk-test- pplx- nvapi- tvly- lsv2_ pcsk_ tgp_v1_
		sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ pk_live_ pk_test_ whsec_ sq0atp- sq0csp- sq0idp- rzp_live_ rzp_test_
		FLWSECK- FLWSECK_TEST- access_token$ shpat_ shpca_ shppa_ shpss_ shippo_live_ shippo_test_ duffel_live_ duffel_test_
		xoxa- xoxb- xoxc- xoxd- xoxe- xoxe. xoxo- xoxp- xoxr- xoxs- xapp- xkeysib- xsmtpsib-
		AKIA LTAI AIza ya29. GOCSPX- amzn.mws. dop_v1_ doo_v1_ dor_v1_ HRKU- fo1_ fm1r_ fm2_ nfp_ tskey-
		pypi-Ag rubygems_ CLOJARS_ dckr_pat_ dckr_oat_ AKCp cmVmd CCIPAT_ bkua_ sqp_ squ_ sqa_ sgp_
		glc_ glsa_ sntrys_ sntryu_ NRAK- NRII- NRJS- NRAA- dt0c01. PMAK- ATATT ATCTT ATBB lin_api_ lin_oauth_ figd_ ntn_
		dp.pt. dp.st. dp.sa. dp.ct. hvs. hvb. hvr. ops_eyJ AGE-SECRET-KEY- pscale_tkn_ pscale_pw_ pscale_oauth_
		dlk_ sbp_ sb_secret_ AVNS_ pat-na1- pat-eu1- CFPAT- pnu_ tfp_ fio-u- EZAK EZTK xaat- xapt- PMAT- SWMTKN-1- BBDC- sk.eyJ pk.eyJ eyJ
		hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/
		discord.com/api/webhooks/ discordapp.com/api/webhooks/ webhook.office.com/webhookb2/`

	// Ordinary names begin like these too, so the rest must look random. The
	// last line is how keys of any vendor go on after its name: acme_live_….
	likelyPrefixes = `
		sk- sk_ pk_ rk_ ak- hf_ api_org_ r8_ gsk_ xai- fw_ csk- fc- pa- jina_ esecret_ npm_ oy2 key- secret_ rnd_
		pul- dapi phx_ phc_ napi_ xau_ vcp_ waka_ rdme_ sl. SG. EAA SK AC ASIA ABIA ACCA AROA AIDA AKID 1//
		A3T AGPA AIPA ANPA ANVA ABSK p8e- ico- ls__ ddapp_ cio aio_ lip_ zpka_ tr_dev_ tr_prod_ sm_aat_ rpa_ BSA
		live_ sandbox_ pat_ token_ apikey_ pubkey-`
)

type prefix struct {
	text string
	sure bool
}

type prefixIndex struct {
	pairs   [256][4]uint64 // the first two bytes of every prefix
	byFirst [256][]prefix
}

var vendorIndex = sync.OnceValue(func() *prefixIndex {
	index := new(prefixIndex)
	for i, list := range []string{surePrefixes, likelyPrefixes} {
		for p := range strings.FieldsSeq(list) {
			index.pairs[p[0]][p[1]/64] |= 1 << (p[1] % 64)
			index.byFirst[p[0]] = append(index.byFirst[p[0]], prefix{p, i == 0})
		}
	}
	return index
})

func (x *prefixIndex) mayStart(text []byte, i int) bool {
	return i+10 < len(text) && x.pairs[text[i]][text[i+1]/64]&(1<<(text[i+1]%64)) != 0
}

// vendorKey finds a key that begins at i and returns its end, or 0.
func (f *Finder) vendorKey(index *prefixIndex, i int) int {
	const shortestSure, lookAhead = 10, 96
	text := f.text
	for _, p := range index.byFirst[text[i]] {
		if text[i+1] != p.text[1] || !hasAt(text, i, p.text) {
			continue
		}
		rest := i + len(p.text)
		if !p.sure && f.under == Identifier {
			continue
		}
		near := text[:min(len(text), rest+lookAhead)]
		if p.sure && skip(near, rest, token)-rest >= shortestSure || !p.sure && isRandomTail(near, i, rest) {
			if f.mode == exact && !isKeyInSource(text, i, rest) {
				return 0
			}
			end := keyEnd(text, rest)
			if strings.Contains(p.text, ".com/") {
				i = rest // a webhook keeps its host
			}
			f.add(i, end, Secret)
			return end
		}
	}
	return 0
}

// isKeyInSource is false of an example, of a publishable key, and of a prefix
// that base64 spells by chance.
func isKeyInSource(text []byte, start, rest int) bool {
	key := text[start:keyEnd(text[:min(len(text), rest+256)], rest)]
	byChance := (at(text, start-1) == '/' || at(text, start-1) == '+' || at(text, start-1) == '-') && is(text, rest-1, alnum) || hasAt(key, 0, "1//") && is(text, start-1, token)
	_, unknown := countWords(key[rest-start:])
	return !byChance && !isElided(key) && !hasAt(key, 0, "pk_") && (unknown > 0 || charsOf(key[rest-start:])&digit != 0) &&
		(!hasAt(key, 0, "eyJ") || bytes.IndexByte(key, '.') > 0)
}

// isRandomTail reports whether a long random piece follows a likely prefix.
func isRandomTail(text []byte, start, rest int) bool {
	const shortest = 16
	tail := text[rest:skip(text, rest, identifier)]
	if len(tail) < shortest {
		return false
	}
	if is(text, rest-1, alnum) {
		// With no separator, only the length tells these from other codes.
		word := text[start:skip(text, start, alnum)]
		if rest-start == 2 {
			return len(word) == 34 && all(word[2:], hex)
		}
		return len(word) == 20 && all(word, upper|digit) || len(word) >= 30 && !readsAsWords(word) && !all(word, hex)
	}
	random := 0
	for piece := range bytes.FieldsFuncSeq(tail, func(r rune) bool { return r == '-' || r == '_' }) {
		has, long := charsOf(piece), len(piece) >= shortest
		if isULID := len(piece) == 26 && hasAt(piece, 0, "01"); isULID {
			continue
		}
		if long && has&digit != 0 || (long || has&letter == letter) && !readsAsWords(piece) {
			random += len(piece)
		}
	}
	return random >= shortest
}

// keyEnd takes in the dots, slashes and padding that keys have inside them.
func keyEnd(text []byte, i int) int {
	end := skip(text, i, token)
	for at(text, end) == '$' {
		end = skip(text, end+1, token)
	}
	for end > i && text[end-1] == '.' {
		end--
	}
	return end
}

// shapedKey finds the keys that have their tell after the first word,
// text[start:end], and returns the key's end, or 0.
func (f *Finder) shapedKey(start, end int) int {
	text, word := f.text, f.text[start:end]
	switch {
	case hasAt(text, end, ":AA") && is(text, end-1, digit) && skip(text, end+1, identifier)-end > 30: // Telegram
		end = skip(text, end+1, identifier)
		f.add(start, end, Secret)
		return end // a URL goes on with the method
	case hasAt(text, end, "-us") && is(text, end+3, digit) && len(word) == 32 && all(word, hex): // Mailchimp
	case len(word) == 32 && all(word, hex) && hexAfter(text, end, '-', 8) && hexAfter(text, end+9, '-', 8): // Mailgun
	case len(word) == 16 && at(text, start-1) == '/' && all(word, digit) && hexAfter(text, end, ':', 32): // Asana
		end++
	case len(word) == 8 && hasAt(text, start-3, "re_") && !is(text, start-4, alnum) && at(text, end) == '_' &&
		isRandom(text[end+1:skip(text, end+1, alnum)]): // Resend; a refund's id has no second part
		start -= len("re_")
	case len(word) == 24 && hasAt(text, start-2, "s.") && !is(text, start-3, token) && isRandom(word): // Vault
		start -= len("s.")
	case len(word) >= 16 && at(text, start-1) == '/' && f.mode&(thorough|statement) != 0 && isRandom(word) && isSecretLink(text, start, end):
	case hasAt(text, end, ".atlasv1."): // Terraform
	case hasAt(word, 0, "pat") && len(word) == 17 && at(text, end) == '.' && skip(text, end+1, hex)-end > 32: // Airtable
	case f.under == Identifier:
		return 0
	case f.mode != exact && len(word) >= 32 && at(text, start-1) == '_' && is(text, start-2, alnum) && charsOf(word)&letter == letter && isRandom(word):
		// Any vendor's prefix_…. Ids of this form are shorter, or in one case.
	default:
		return 0
	}
	end = keyEnd(text, end)
	f.add(start, end, Secret)
	return end
}

var secretLinks = setOf(`reset password invite invitation invitations verify confirm activate magic token webhook webhooks hook hooks
	login signin unsubscribe key`)

// isSecretLink reports whether the part of a URL's path before i makes a secret
// of what follows, as in /reset/…, or whether the URL ends in a bare key.
func isSecretLink(text []byte, i, end int) bool {
	_, word := lastWord(text[max(0, i-16):i])
	endsLink := end-i >= 24 && isBareKey(text[i:end]) && !is(text, end, token) && !isDocumentPath(text, i)
	return (secretLinks.has(word) || endsLink) && bytes.Contains(text[max(0, i-128):i], []byte("://"))
}

// hexAfter reports whether separator is at i, and then exactly size hex digits.
func hexAfter(text []byte, i int, separator byte, size int) bool {
	return at(text, i) == separator && skip(text, i+1, hex) == i+1+size
}
