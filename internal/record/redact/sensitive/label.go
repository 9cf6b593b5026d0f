package sensitive

import (
	"bytes"
	"strings"
)

// After one of these a label is about something else: password_min_length.
var qualities = setOf(`length len count size ttl expiry expires expiration timeout lifetime age days enabled required policy
	url uri endpoint file path dir id name type mode method provider version prefix format strength hint limit rotation
	arn ref subject template status verified opt domain host server port`)

// ClassifyLabel says what a label names: a form field's, a selector, a setting
// or a column. Unlike in a key, any of its words may decide.
func ClassifyLabel(label []byte) Class {
	var buf [4 * KeyTail]byte
	name := Snake(buf[:0], label[max(0, len(label)-2*KeyTail):])
	best, whole := Neutral, true
	for end := len(name); end > 0; whole = false {
		start := bytes.LastIndexByte(name[:end], '_') + 1
		last := name[start:end]
		// In input[name=q] and input[type=password], these are syntax.
		attribute := !whole && bytes.Contains(label, append(last[:len(last):len(last)], '='))
		switch class := Classify(name[:end]); {
		case attribute:
		case class == Credential && (whole || !vagueSecrets.has(last)):
			return class
		case class == Personal, class == Address, class == Name, whole && class != Tokens && class != Prose:
			best = max(best, class)
		}
		if qualities.has(last) && !attribute {
			break
		}
		end = start - 1
	}
	return best
}

// These name a secret only as the last word: not in auth_flow or session_store.
var vagueSecrets = setOf(`auth authentication authorization session signature cookie pass`)

// labelled finds a value that a label before it names, in any notation:
// "- name: DB_PASSWORD" above "value: …", or fill('#password', '…').
func (f *Finder) labelled() {
	f.pairs()
	f.quotedPairs()
	f.blocks()
}

var (
	labelKeys = setOf(`name key parameterkey parameter_key field id`)
	valueKeys = setOf(`value parametervalue parameter_value default`)
)

func (f *Finder) pairs() {
	const reach = 120
	text := f.text
	label, labelEnd := Neutral, 0
	for i := until(text, 0, assigns); i < len(text); i = until(text, i+1, assigns) {
		end := skipBack(text, i, space|quote, 8)
		key := text[skipBack(text, end, identifier, KeyTail):end]
		isLabel := labelKeys.has(key)
		if text[i] == '>' || !isLabel && (!valueKeys.has(key) || label.Kind() == None || i > labelEnd+reach) {
			continue
		}
		start, end := assignment{sign: i}.value(text[:min(len(text), i+4*reach)])
		if isLabel {
			label, labelEnd = ClassifyLabel(text[start:end]), end
		} else {
			if text[i] == ':' && !is(text, start-1, quote) {
				end = lineEnd(text, start)
			}
			f.addValue(start, end, label.Kind())
			label = Neutral
		}
		i = max(i, end-1)
	}
}

// addValue adds a value that only its label gives away.
func (f *Finder) addValue(start, end int, kind Kind) {
	if value := f.text[start:end]; !isReference(value) && (f.mode != exact || !IsPlaceholder(value, true)) {
		f.add(start, end, kind)
	}
}

func lineEnd(text []byte, i int) int {
	for i < len(text) && text[i] != '\n' && text[i] != '\r' {
		i++
	}
	return i
}

var fillCalls = [...]string{"fill(", "type(", "value=", "keys(", "Keys(", "val(", "Sequentially(", "]="}

// quotedPairs finds a string that code puts into what the string before names.
func (f *Finder) quotedPairs() {
	const longestGap, longestLabel = 32, 96
	text := f.text
	var label []byte
	labelEnd, inCall := 0, false
	for i := until(text, 0, quote); i < len(text); i = until(text, i+1, quote) {
		if is(text, i-1, alnum) {
			continue // an apostrophe
		}
		start, end := valueAt(text[:lineEnd(text[:min(len(text), i+2*longestLabel)], i)], i)
		if at(text, end) != text[i] || bytes.Contains(text[start:end], []byte("(")) && bytes.ContainsAny(text[start:end], `'"`) {
			continue // code within quotes: look inside
		}
		if label != nil && i-labelEnd <= longestGap {
			gap := bytes.ReplaceAll(text[labelEnd+1:i], []byte(" "), nil)
			fills := inCall && string(gap) == "," && f.mode != exact && likenessOf(text[start:end]) != unlike
			for _, call := range fillCalls {
				fills = fills || bytes.HasSuffix(gap, []byte(call))
			}
			fills = fills || string(gap) == "," && inCall && f.calls(setters, labelEnd-len(label)-2)
			if string(gap) == "," && inCall && f.calls(signIns, labelEnd-len(label)-2) {
				f.addValue(start, end, Secret)
			} else if kind := f.duplicateKey(gap, start, end); kind != None {
				f.addValue(labelEnd-len(label), labelEnd, kind)
			} else if fills {
				if kind := ClassifyLabel(label).Kind(); kind != None {
					f.addValue(start, end, kind)
				}
			}
		}
		label, labelEnd, inCall, i = text[start:end], end, at(text, i-1) == '(', end
	}
}

// duplicateKey judges the value in MySQL's "Duplicate entry '…' for key 'uq_ssn'".
func (f *Finder) duplicateKey(gap []byte, start, end int) Kind {
	if string(gap) != "forkey" {
		return None
	}
	return ClassifyLabel(f.text[start:end]).Kind()
}

func (f *Finder) calls(functions wordSet, bracket int) bool {
	return functions.has(f.text[skipBack(f.text, bracket, letter, 16):bracket])
}

// The second argument of these is named by the first, or is a password.
var (
	setters = setOf(`fill type define setitem setenv putenv setproperty setheader`)
	signIns = setOf(`login signin authenticate auth basicauth httpbasicauth setbasicauth`)
)

var comparisonWords = setOf(`eq ne co sw ew is like ilike contains equals`)

// compared finds a string that a filter compares with a field, in any notation:
// lastName eq "…", ["$phone"] == "…", {surname: '…'}.
func (f *Finder) compared() {
	const longestOperator = 12
	text := f.text
	for i := until(text, 0, quote); i < len(text); i = until(text, i+1, quote) {
		end := skipBack(text, i, space, 2)
		operator := skipBack(text, end, letter, longestOperator)
		if !comparisonWords.has(text[operator:end]) {
			for operator = end; operator > end-3 && strings.IndexByte("=!~:", at(text, operator-1)) >= 0; {
				operator--
			}
		}
		if operator == end {
			continue
		}
		field := len(bytes.TrimRight(text[:operator], ` "']`))
		start, stop := valueAt(text[:min(len(text), i+2*KeyTail)], i)
		if class := Classify(text[skipBack(text, field, identifier, KeyTail):field]); at(text, stop) == text[i] {
			if class == Personal || class == Credential && text[operator] != ':' && text[operator] != '=' { // assignments has the rest
				f.addValue(start, stop, class.Kind())
			}
			i = stop
		}
	}
}

// These take a password among their arguments, as does any function that is
// named for one: setPassword, NetworkCredential.
var connectors = setOf(`connect getconnection connection pconnect bind ftp pdo mysqli postgresql mysql mongodb redis remote remotesecure
	createuser adduser hashpw checkpw hash compare sign encrypt decrypt`)

// credentialCalls finds the strings that may be passwords in a call of such a
// function. The first of several names a user or a host.
func (f *Finder) credentialCalls() {
	const longestCall = 256
	for i := 0; i < len(f.text); i++ {
		if f.text[i] != '(' {
			continue
		}
		name := bytes.ToLower(f.text[skipBack(f.text, i, identifier, KeyTail):i])
		named := bytes.Contains(name, []byte("passw")) || bytes.Contains(name, []byte("credential"))
		if !named && !f.calls(connectors, i) && Classify(f.text[i-len(name):i]) != Credential {
			continue
		}
		call, first := f.text[:min(len(f.text), i+longestCall)], i+1
		for i++; i < len(call) && call[i] != ')'; i++ {
			if is(call, i, quote) {
				start, end := valueAt(call, i)
				if mayBePassword(call[start:end]) && (i != first || !is(call, skip(call, end+2, space), quote)) || (named || hasUnknownWord(call[start:end]) && all(call[start:end], letter)) && i != first && at(call, end+1) == ')' {
					f.addValue(start, end, Secret)
				}
				i = end
			}
		}
	}
}

// blocks finds what YAML nests under a key: the lines of "password: |", and the
// values of a Kubernetes Secret.
func (f *Finder) blocks() {
	text := f.text
	if bytes.IndexByte(text, '\n') < 0 {
		return
	}
	isSecret := bytes.Contains(text, []byte("kind: Secret"))
	inSecret, parent, whole := isSecret, -1, false
	for i := 0; i < len(text); i = lineEnd(text, i) + 1 {
		line := text[i:lineEnd(text, i)]
		indent := skip(line, 0, space)
		key, value, _ := bytes.Cut(line[indent:], []byte(":"))
		value = bytes.TrimSpace(value)
		isBlock := len(value) <= 2 && (at(value, 0) == '|' || at(value, 0) == '>')
		switch {
		case indent == len(line):
		case parent >= 0 && indent > parent && (whole || len(key) == len(line)-indent):
			f.addValue(i+indent, i+len(line), Secret)
		case parent >= 0 && indent > parent:
			if start := i + skip(line, indent+len(key)+1, space); !isBlock {
				f.addValue(start, i+len(line), Secret)
			}
		case hasAt(line, 0, "---"), i == 0 && isSecret:
			document, _, _ := bytes.Cut(text[i+len(line):], []byte("\n---"))
			inSecret, parent = hasAt(line, 0, "kind: Secret") || bytes.Contains(document, []byte("kind: Secret")), -1
		case inSecret && len(value) == 0 && (string(key) == "data" || string(key) == "stringData"):
			parent, whole = indent, false
		case isBlock && (Classify(key) == Credential || inSecret && bytes.HasSuffix(key, []byte("last-applied-configuration"))):
			parent, whole = indent, true
		default:
			parent = -1
		}
	}
}

// table finds the cells of CSV, or of a Markdown table, by the names in its
// first line.
func (f *Finder) table() {
	const mostColumns = 64
	text := f.text
	header := text[:lineEnd(text, 0)]
	i := bytes.IndexAny(header, ",;\t|")
	if i < 0 || len(header) == len(text) || charsOf(header)&assigns != 0 {
		return
	}
	separator := header[i]
	var columns []Class
	for name := range bytes.SplitSeq(header, header[i:i+1]) {
		if len(columns) == mostColumns || bytes.Count(bytes.TrimSpace(name), []byte(" ")) > 2 {
			return
		}
		columns = append(columns, ClassifyLabel(name))
	}
	for i, n := len(header)+1, 0; i < len(text); i++ {
		for at(text, i) == ' ' {
			i++
		}
		start := i
		if at(text, i) == '"' {
			_, i = valueAt(text, i)
		}
		for i < len(text) && text[i] != separator && text[i] != '\n' {
			i++
		}
		if cell := bytes.TrimRight(text[start:i], " \r"); n < len(columns) && charsOf(cell)&(alnum|foreign) != 0 {
			if kind := f.nested().Judge(bytes.Trim(cell, `"`), columns[n]); kind != None {
				f.addValue(start, start+len(cell), kind)
			}
		}
		n++
		if at(text, i) == '\n' {
			n = 0
		}
	}
}
