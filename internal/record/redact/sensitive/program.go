package sensitive

import (
	"bytes"
	"strings"
)

// Programs that take a password after a one-letter flag, which means something
// else to most others. To add one, put it in a list.
var passwordFlags = [...]struct {
	flag     byte
	joined   bool // only as -pVALUE: after a space comes something else
	programs wordSet
}{
	{'p', true, setOf(`mysql mysqldump mysqladmin mysqlimport mariadb mariadb-dump 7z 7za rar unrar`)},
	{'p', false, setOf(`sshpass login mongosh mongodump mongorestore mongoexport mongoimport mongo useradd usermod cqlsh unlock-keychain`)},
	{'P', false, setOf(`sqlcmd bcp zip unzip ipmitool mosquitto_pub mosquitto_sub`)},
	{'w', false, setOf(`ldapsearch ldapmodify ldapadd ldapdelete ldappasswd add-generic-password`)},
	{'k', false, setOf(`enc`)},
	{'N', false, setOf(`ssh-keygen`)},
	{'a', false, setOf(`redis-cli valkey-cli`)},
}

// programPassword finds the password after the flag whose letter is at i, and
// returns its end, or 0.
func (f *Finder) programPassword(i int) int {
	text := f.text
	for _, p := range passwordFlags {
		from := skip(text, i+1, space)
		if text[i] != p.flag || p.joined != (from == i+1) || at(text, from) == '-' || !isFirstFlagOf(p.programs, text, i) {
			continue
		}
		from, to := valueAt(text, from)
		if f.isLiteral(from, to) {
			f.add(from, to, Secret)
		}
		return to
	}
	return 0
}

// isFirstFlagOf reports whether one of programs comes earlier in the command,
// with no other use of the flag between: the second -p of "sshpass -p x ssh -p 22" is a port.
func isFirstFlagOf(programs wordSet, text []byte, i int) bool {
	const longestCommand = 256
	for command := text[max(0, i-longestCommand) : i-1]; len(command) > 0; {
		start := skipBack(command, len(command), identifier, longestCommand)
		switch word := command[start:]; {
		case programs.has(word):
			return true
		case bytes.HasPrefix(word, text[i-1:i+1]), strings.IndexByte(";|&", at(command, start-1)) >= 0:
			return false
		}
		command = command[:max(0, start-1)]
	}
	return false
}
