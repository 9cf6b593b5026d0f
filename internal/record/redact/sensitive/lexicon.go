package sensitive

import (
	"bytes"
	_ "embed"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Names are too many to list, so a name is known as a word that is not an
// ordinary one. Both lists are in lower case, without accents.
var (
	//go:embed words/ordinary.txt
	ordinaryWords string

	// A given name is enough on its own, where another word needs a cue.
	//go:embed words/given.txt
	givenNames string
)

// trait is a union of what a word can be.
type trait uint32

const (
	ordinary trait = 1 << iota
	given
	ambiguous    // an ordinary word, and a name beside another: Mark, Brown
	particle     // inside a name: van, bin
	title        // whatever follows is a name
	cueBefore    // a word that is not ordinary is a name after this…
	cueAfter     // …or before this
	handsOver    // "to" or "from" after this is a cue
	organisation // ends the name of a firm or a place
	place        // starts one
	streetLast   // Alder Row
	streetFirst  // Rue Cler
	streetNumber // Váci utca 12
	guessed      // ordinary only by its ending, as Prudence is
	dwelling     // Flat 4
)

var traitWords = [...]struct {
	trait trait
	words string
}{
	{ambiguous, `mark will bill grace rose hope joy faith may june max ray dawn pat rich frank grant chase dean drew earl gene guy
		holly iris ivy jade lily nick page pearl penny robin ruby sky summer sue violet victoria jordan austin georgia virginia aurora
		amber brown white black green gray grey young long king hill hall wood woods stone park lane fox wolf bell cook price rice ward
		west field fields ford bishop knight love moon sun snow frost reed bush bird day little best strong wells banks brooks rivers
		winter church cross marsh bond burns cash sharp swift power powers berry lin min an do le he ho ma so song go can per jan`},
	{particle, `van von der den de del della di da das do dos du la le el al bin bint binti ibn ben abu ter ten af av zu y e st`},
	{title, `mr mrs ms mx miss dr prof professor sir dame madam rev herr herrn frau mme mlle madame monsieur sr sra srta senor senora
		dona dott dottor dottoressa sig signor signora dra dhr mevr mevrouw pani shri smt sheikh bapak ibu
		господин госпожа السيد السيدة الدكتور الدكتورة الأستاذ للسيد آقای خانم מר גברת श्री श्रीमती डॉ सुश्री`},
	{cueBefore, `with for by cc attn hi hello hey dear thanks regards sincerely cheers ask tell remind ping meet invite contact call email
		birthday congratulations congrats neighbour neighbor friend partner told asked paged pinged emailed met notify notified invited hired thank welcome onboard onboarding offboard offboarding hire promote interview named called customer patient employee candidate
		applicant guest student colleague manager assignee recipient sender caller nurse doctor passenger driver tenant attendee
		beneficiary cardholder contractor wife husband son daughter mother father spouse surname
		mit fur hallo liebe lieber kunde kundin patientin avec pour bonjour cher chere con para hola estimado estimada cliente paciente
		com ola ciao gentile beste voor med dla dengan untuk voi с со для от клиент клиента пациент пациента уважаемый уважаемая з με
		مع العميل للعميل العميلة المريض للمريض المريضة الموظف עם עבור משתמש לקוח הלקוח ללקוח המטופל ग्राहक मरीज`},
	{cueAfter, `said says asked asks wrote called replied reported requested wants complained mentioned confirmed agreed resigned joined
		lives phoned emailed signed who जी ने का की को`},
	{handsOver, `assign assigned reassign reassigned send sent forward forwarded transfer transferred refund refunded pay paid payment
		reply email message call letter offer handover escalate escalated talk spoke speak belongs complaint request gift`},
	{organisation, `inc ltd llc llp plc corp corporation co company gmbh ag sa sarl srl bv nv ab oy pty kk group holdings labs partners
		industries logistics systems solutions technologies software consulting services bank capital ventures foods media studio
		hospital clinic university college school institute airport airlines hotel center centre pharmacy insurance traders motors`},
	{place, `the san santa sao los las new saint fort mount lake port hotel cafe project operation team sprint release`},
	{streetLast, `street st road rd avenue ave lane ln drive dr row way close court ct place pl boulevard blvd terrace crescent square sq
		gardens grove mews parade walk highway hwy parkway pkwy circle trail alley quay wharf loop rise hill green heights marg nagar`},
	{streetFirst, `rue avenue av avda avenida boulevard bd chemin allee impasse quai place calle carrer carrera paseo plaza camino rua
		travessa praca alameda estrada via viale corso piazza vicolo ul ulica aleja al strada jalan jl duong ул улица улице проспект пр
		переулок вул вулиця οδος οδός شارع طريق خیابان רחוב ברחוב שדרות`},
	{streetNumber, `strasse str weg allee platz gasse ring damm ufer gate gata vei veien vej gade vag utca ut ter sokak sk caddesi cad
		mahallesi bulvari улица проспект मार्ग रोड`},
	{dwelling, `apt apartment flat unit suite floor box piso кв д дом no nr`},
}

var lexicon = sync.OnceValue(func() map[string]trait {
	all := make(map[string]trait, 6000)
	add := func(t trait, words string) {
		for word := range strings.FieldsSeq(words) {
			all[word] |= t
		}
	}
	add(ordinary, ordinaryWords)
	add(given, givenNames)
	for _, list := range traitWords {
		add(list.trait, list.words)
	}
	return all
})

// A word of eight letters or more that ends in one of these is no name.
var ordinaryEndings = [...]string{
	"tion", "sion", "ment", "ness", "ity", "ics", "ive", "ous", "able", "ible", "ance", "ence", "ency", "logy", "ware", "ful", "less",
	"ship", "ical", "ize", "ify", "ing", "ary", "ory", "ure", "ial", "ual", "ator", "izer", "ated", "graphy", "scopy", "itis",
	"ung", "ungen", "keit", "heit", "schaft", "cion", "zione", "mento", "miento", "idad", "ция", "ние", "ость",
}

// traitsOf looks a word up in any case, and in its inflected forms.
func traitsOf(word []byte) trait {
	var buf [48]byte
	if len(word) > len(buf)-utf8.UTFMax {
		return 0
	}
	known, key := lexicon(), fold(buf[:0], word)
	if t := known[string(key)]; t != 0 {
		if t&(given|ambiguous|particle|streetFirst|streetNumber) == 0 {
			t |= ordinary
		}
		return t
	}
	for _, prefix := range [...]string{"", "un", "re", "pre", "non", "sub", "auto", "multi"} {
		if stem, ok := bytes.CutPrefix(key, []byte(prefix)); ok && (prefix == "" || len(stem) >= 5) && isInflected(known, stem) {
			return ordinary
		}
	}
	if bytes.IndexByte(key, '-') >= 0 {
		return 0
	}
	shortest := 8
	if bytes.HasSuffix(key, []byte("ng")) {
		shortest++ // Xiaoming
	}
	for _, ending := range ordinaryEndings {
		if stem := bytes.TrimSuffix(key, []byte("s")); len(key) >= shortest && (hasAt(key, len(key)-len(ending), ending) || hasAt(stem, len(stem)-len(ending), ending)) {
			return ordinary | guessed
		}
	}
	return 0
}

func isInflected(known map[string]trait, word []byte) bool {
	var buf [48]byte
	for _, e := range [...][2]string{
		{"", ""}, {"s", ""}, {"es", ""}, {"ies", "y"}, {"ed", ""}, {"ed", "e"}, {"ied", "y"}, {"ing", ""}, {"ing", "e"}, {"ly", ""}, {"est", ""},
	} {
		end := len(word) - len(e[0])
		if end+len(e[1]) < 3 || !hasAt(word, end, e[0]) {
			continue
		}
		stem := append(append(buf[:0], word[:end]...), e[1]...)
		if t := known[string(stem)]; t&ordinary != 0 || t&ambiguous != 0 && len(e[0]) > 1 && e[0] != "es" && e[0] != "ly" && len(stem) > 3 || len(e[0]) > 1 && end > 3 && word[end-1] == word[end-2] && known[string(word[:end-1])]&ordinary != 0 {
			return true
		}
	}
	return false
}

// unaccented has a letter for each from À to ſ.
const unaccented = "aaaaaaaceeeeiiiidnooooo*ouuuuytsaaaaaaaceeeeiiiidnooooo/ouuuuyty" +
	"aaaaaaccccccccddddeeeeeeeeeegggggggghhhhiiiiiiiiiiiijjkkkllllllllllnnnnnnnnnoooooooorrrrrrssssssssttttttuuuuuuuuuuuuwwyyyzzzzzzs"

// fold appends a word in lower case, and Latin letters without their accents.
func fold(dst, word []byte) []byte {
	for _, r := range string(word) {
		switch {
		case r < utf8.RuneSelf:
			dst = append(dst, toLower(byte(r)))
		case r == 'ß':
			dst = append(dst, "ss"...)
		case r >= 'À' && r <= 'ſ':
			dst = append(dst, unaccented[r-'À'])
		case r < 0x300 || r > 0x36F:
			dst = utf8.AppendRune(dst, unicode.ToLower(r))
		}
	}
	return dst
}

// countWords splits text at case changes, digits and punctuation, and counts
// the words of three letters or more that are ordinary, and the others.
func countWords(text []byte) (known, unknown int) {
	for i := until(text, 0, letter|foreign); i < len(text); {
		end := skip(text, i, upper)
		if end-i > 1 && is(text, end, lower) {
			end-- // HTTPServer
		} else {
			end = skip(text, end, lower|foreign)
		}
		switch {
		case end-i < 3:
		case traitsOf(text[i:end])&(ordinary|ambiguous) != 0:
			known++
		default:
			unknown++
		}
		i = until(text, end, letter|foreign)
	}
	return known, unknown
}
