package sensitive

import (
	"bytes"
	"strings"
)

// People make passwords of words, as they do the names of machines and reports.
// A name nearly always has one of these in it, and a password seldom does.
var technicalWords = setOf(`server webserver worker node host machine instance cluster replica master primary standby shard runner agent
	router switch gateway proxy device sensor printer camera laptop desktop station terminal window office service client
	python postgres postgresql mariadb mongodb ubuntu debian centos fedora alpine bookworm android chrome firefox safari openjdk dotnet golang
	angular react elastic redis kafka nginx docker kube latin base64 unsigned varchar decimal integer bigint float uint
	prod production staging stage test testing preview canary sandbox demo beta alpha legacy default main release version hotfix feature
	branch build deploy patch update upgrade migration backup restore snapshot archive export import upload download nightly daily weekly
	monthly bucket volume table column field schema database data index queue topic stream batch cache config report invoice order ticket
	issue project product customer tenant account user group team sprint quarter budget sales billing payment checkout campaign promo
	event message channel page sheet slide chapter section line item image photo video file folder document model error status task
	step option button input policy role rule mode check reset login access public private internal support search store admin`)

// isWeakPassword is true of harbor330, Winter2024 and otter-velvet-comet.
func isWeakPassword(word []byte) bool { return isWordAndNumber(word) || isPassphrase(word, '-') }

// isWordAndNumber is true of harbor330 and amber_kite40, and not of worker12 or spare01.
func isWordAndNumber(word []byte) bool {
	number := skipBack(word, len(word), digit, 4)
	if number < 5 || len(word) < 8 || len(word)-number < 2 || word[number] == '0' || bytes.IndexByte(word, '-') >= 0 {
		return false
	}
	words := word[:number]
	if is(word, 0, upper) && strings.IndexByte(".#!@*", word[number-1]) >= 0 { // Espresso.963, ARSENAL#24
		words = bytes.ToLower(word[:number-1])
	}
	return allPlain(words, '_', 3)
}

// isPassphrase is true of three or more words with a separator between them.
func isPassphrase(text []byte, separator byte) bool {
	return bytes.Count(text, []byte{separator}) >= 2 && is(text, 0, lower) && allPlain(text, separator, 4)
}

func allPlain(words []byte, separator byte, shortest int) bool {
	for word := range bytes.SplitSeq(words, []byte{separator}) {
		if len(word) < shortest || !is(word, 0, letter) || !all(word[1:], lower) ||
			technicalWords.has(word) || technicalWords.has(bytes.TrimSuffix(word, []byte("s"))) || explanations.has(word) {
			return false
		}
	}
	return true
}

// phraseEnd returns the end of the passphrase that starts at i and has spaces
// between its words, or 0.
func phraseEnd(text []byte, i int) int {
	const longest = 256
	text = text[:min(len(text), i+longest)]
	if end := seedEnd(text, i); end > 0 {
		return end
	}
	end := skip(text, i, lower)
	for at(text, end) == ' ' && skip(text, end+1, lower)-end > 4 {
		end = skip(text, end+1, lower)
	}
	if !isPassphrase(text[i:end], ' ') || bytes.Contains(text[i:end], []byte("ed ")) || bytes.Contains(text[i:end], []byte("ly ")) {
		return 0
	}
	return end
}

// IsRareWord is true of a longer word that no list knows.
func IsRareWord(word []byte) bool { return len(word) > 5 && all(word, letter) && traitsOf(word) == 0 }

// seedEnd does the same for a wallet's seed: twelve words or more, of three to eight letters.
func seedEnd(text []byte, i int) (end int) {
	for words := 1; ; words++ {
		next := skip(text, i, lower)
		if next-i < 3 || next-i > 8 || string(text[i:next]) == "the" || string(text[i:next]) == "and" {
			return end
		}
		if words >= 12 {
			end = next
		}
		if at(text, next) != ' ' {
			return end
		}
		i = next + 1
	}
}
