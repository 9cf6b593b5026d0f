package meaning

import (
	"slices"
	"strings"
	"unicode"
)

// otherVerbs are those that are too common as words to tell SQL by.
const otherVerbs words = ` KILL FLUSH SHUTDOWN RESET NOTIFY LISTEN CLUSTER CHECKPOINT DISCARD REASSIGN IMPORT EXPORT INSTALL UNINSTALL DETACH
	REPAIR PURGE BACKUP RESTORE DBCC UNLOCK HANDLER SECURITY UNDROP UNLOAD PUT REMOVE SYSTEM DENY BULK IF WHILE `

func isVerb(word string) bool { return sqlVerbs.has(word) || otherVerbs.has(word) }

// mayBeSQL is for the text of a tool that runs queries, in whatever language.
func mayBeSQL(text string) bool {
	ts, _ := lex(text, dialectOf(text))
	for i, t := range ts {
		if (i == 0 || ts[i-1].is(";")) && isVerb(t.word) && !words(" ME THE ALL MY ").has(ts.at(i+1).word) {
			return true
		}
	}
	return len(ts) == 0 && strings.HasPrefix(text, "/*")
}

// onlyReads reports whether a statement is known to change nothing, if the functions that it calls do not.
func (ts tokens) onlyReads() bool {
	first, second := ts[0].word, ts.at(1).word
	switch first {
	case "SELECT", "WITH", "VALUES", "TABLE", "FROM", "SUMMARIZE", "USE", "DESCRIBE", "DESC":
	case "SHOW":
		if second == "CREATE" {
			ts = ts[1:]
		}
	case "EXPLAIN":
		if ts.planOnly() {
			return true
		}
	case "BEGIN", "START", "COMMIT", "ROLLBACK", "END":
		const modes words = " TRANSACTION TRAN WORK DEFERRED READ ONLY ISOLATION LEVEL SERIALIZABLE REPEATABLE COMMITTED UNCOMMITTED DEFERRABLE , "
		return !slices.ContainsFunc(ts[1:], func(t token) bool { return !modes.has(t.word) })
	case "SET":
		if second == "LOCAL" || second == "SESSION" {
			second = ts.at(2).word
		}
		const harmless words = " SEARCH_PATH SCHEMA STATEMENT_TIMEOUT LOCK_TIMEOUT WORK_MEM TIME TIMEZONE TIME_ZONE NAMES DATESTYLE NOCOUNT TRANSACTION "
		if !harmless.has(second) || ts.index("WRITE") > 0 || second != "SEARCH_PATH" && ts.index(",") > 0 {
			return false
		}
	case "PRAGMA":
		const (
			reports words = ` TABLE_INFO TABLE_XINFO TABLE_LIST INDEX_LIST INDEX_INFO INDEX_XINFO FOREIGN_KEY_LIST FOREIGN_KEY_CHECK DATABASE_LIST
				INTEGRITY_CHECK QUICK_CHECK COMPILE_OPTIONS COLLATION_LIST FUNCTION_LIST SHOW_TABLES DATABASE_SIZE `
			settings words = ` USER_VERSION SCHEMA_VERSION DATA_VERSION APPLICATION_ID JOURNAL_MODE FOREIGN_KEYS PAGE_SIZE PAGE_COUNT FREELIST_COUNT
				ENCODING CACHE_SIZE SYNCHRONOUS AUTO_VACUUM BUSY_TIMEOUT VERSION `
		)
		name := second[strings.LastIndexByte(second, '.')+1:]
		return reports.has(name) || settings.has(name) && len(ts) == 2
	case "COPY":
		if to := ts.index("TO"); !ts.at(to+1).is("STDOUT") || ts.index("PROGRAM") > 0 || second != "(" && ts.index("FROM") > 0 {
			return false
		}
	default:
		return false
	}
	for i := 1; i < len(ts); i++ {
		before, word, after := ts[i-1].word, ts[i].word, ts.at(i+1).word
		switch {
		case word == "INTO", word == "SHARE" && words(" FOR KEY IN ").has(before), word == "VALUE" && before == "NEXT",
			strings.HasSuffix(word, ".NEXTVAL"), word == ":=", strings.HasPrefix(word, `\`),
			words(" BACKUP RESTORE ").has(word) && words(" DATABASE LOG ").has(after), word == "REFRESH" && after == "MATERIALIZED":
			return false
		case sqlChanges.has(word) || words(" SHUTDOWN KILL DBCC RECONFIGURE ").has(word):
			isName := words(" . , AS SELECT ").has(before) || strings.HasSuffix(before, ".") || comparisons.has(after)
			if !isName && (after != "(" || !words(" INSERT TRUNCATE ").has(word)) { // which are functions too
				return false
			}
		}
	}
	return true
}

// planOnly is true of an EXPLAIN that does not run its statement.
func (ts tokens) planOnly() bool {
	return ts[0].is("EXPLAIN") && !slices.ContainsFunc(ts, func(t token) bool {
		return t.kind == nameToken && words(" analyze analyse ").has(strings.ToLower(t.name()))
	})
}

// routines lists the functions that a statement calls, but for the built-in ones that only read.
func (ts tokens) routines() (names []string) {
	if ts[0].is("PRAGMA") || ts.planOnly() {
		return nil
	}
	var opened []string // the word before each open bracket
	closed := ""        // and before the last that closed
	for i, t := range ts {
		before := ts.at(i - 1)
		switch {
		case t.is("("):
			opened = append(opened, before.word)
		case t.is(")") && len(opened) > 0:
			closed, opened = opened[len(opened)-1], opened[:len(opened)-1]
		case i == 0, t.kind != nameToken, !ts.at(i + 1).is("("):
		case before.is("AS"), before.is("::"), before.is("COPY"), ts.namesCommonTable(i), ts.at(i + 2).is("NOLOCK"),
			before.is(")") && closed != "ON" && closed != "TOP" && closed != "OPERATOR":
			// a type, or a table with its columns
		default:
			name := t.name()
			if t.word != "" {
				name = name[strings.LastIndexByte(name, '/')+1:] // the lexer takes a/abs for one name
			}
			if before.is(".") {
				name = ts.at(i-2).name() + "." + name
			} else if before.kind == nameToken && strings.HasSuffix(before.text, ".") {
				name = before.name() + name
			}
			if !isBuiltIn(strings.TrimPrefix(name, "pg_catalog.")) {
				names = appendNew(names, name)
			}
		}
	}
	return names
}

func isBuiltIn(function string) bool {
	if sqlSyntax.has(function) || readingFunctions.has(function) {
		return true
	}
	for family := range strings.FieldsSeq(readingFamilies) {
		if strings.HasPrefix(function, family) {
			return true
		}
	}
	return false
}

// sqlSyntax are the keywords and types that a bracket may follow.
const sqlSyntax words = ` select from where and or not in exists any all some on using join as over filter group by having when then else case between
	like ilike is distinct union intersect except values lateral with materialized top limit offset partition rollup cube sets grouping row array struct
	interval index key system bernoulli tablesample repeatable apply pivot unpivot for against match explain analyze verbose qualify escape zone to
	option exclude columns stdout csv first next of div xor regexp rlike binary varchar nvarchar nchar character varying decimal numeric number float double
	int integer bigint datetime2 timestamptz `

// readingFunctions are built into PostgreSQL, MySQL, SQLite, SQL Server or a common warehouse.
const readingFunctions words = ` count count_big count_if countif sum total avg min max min_by max_by arg_min arg_max argmin argmax median mode every any_value
	stddev stddev_pop stddev_samp stdev std variance var_pop var_samp corr covar_pop covar_samp bool_and bool_or bit_and bit_or bit_xor bit_count bit_length
	string_agg group_concat listagg list xmlagg quantile quantile_cont uniq uniqexact sumif avgif grouparray
	row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value nth_value last ratio_to_report percentile_cont percentile_disc
	coalesce nullif ifnull isnull nvl nvl2 if iif iff decode encode greatest least choose cast try_cast safe_cast convert try_convert typeof num_nulls num_nonnulls
	abs ceil ceiling floor round trunc truncate mod power pow sqrt cbrt exp ln log log2 log10 sign pi random rand degrees radians sin cos tan cot asin acos
	atan atan2 width_bucket gcd lcm safe_divide div0 isnumeric isdate isfinite
	length len datalength char_length character_length octet_length lower upper lcase ucase initcap trim ltrim rtrim btrim lpad rpad left right mid substr
	substring substring_index position strpos instr locate charindex patindex replace translate overlay insert stuff concat concat_ws repeat replicate reverse
	split split_part string_split string_to_array string_to_table starts_with ends_with contains format printf space ascii chr char unicode hex unhex quote
	quote_ident quote_literal quote_nullable quotename field find_in_set elt strcmp soundex levenshtein similarity word_similarity unaccent glob normalize
	convert_from convert_to md5 sha1 sha2 sha256 sha512 digest crc32 hash hashtext checksum uuid newid gen_random_uuid uuid_generate_v4 bin_to_uuid uuid_to_bin
	host network inet_aton inet_ntoa inet_server_addr inet_server_port inet_client_addr
	now date time datetime timestamp year quarter month week day hour minute second extract age timezone strftime strptime julianday unixepoch epoch
	curdate curtime sysdate getdate getutcdate sysdatetime today current_date current_time current_timestamp localtimestamp clock_timestamp utc_timestamp utc_date
	statement_timestamp transaction_timestamp date_trunc date_part date_bin date_add date_sub date_diff date_format dateadd datediff datepart datename datetrunc
	datefromparts adddate subdate add_months months_between eomonth last_day dayname monthname dayofweek dayofmonth dayofyear weekday weekofyear yearweek
	timediff timestampdiff timestampadd timestamp_add timestamp_sub timestamp_diff timestamp_trunc time_bucket time_format time_to_sec sec_to_time
	from_unixtime unix_timestamp str_to_date convert_tz format_date format_timestamp parse_date parse_timestamp make_date make_time make_timestamp make_timestamptz
	make_interval justify_days justify_hours justify_interval daterange tsrange tstzrange int4range int8range numrange isempty overlaps
	to_char to_date to_number to_timestamp to_hex to_days to_json to_jsonb to_regclass to_regtype to_tsvector to_tsquery to_varchar to_base64 from_base64
	todate todatetime tostring toyyyymm tostartofday tostartofhour tostartofweek tostartofmonth
	plainto_tsquery phraseto_tsquery websearch_to_tsquery ts_rank ts_rank_cd ts_headline setweight bm25 snippet highlight
	json row_to_json parse_json openjson isjson object_construct flatten xpath unnest cardinality generate_series generate_subscripts generate_array generate_date_array range
	version sqlite_version database schema user current_user session_user current_database current_schema current_schemas current_setting currval lastval
	last_insert_id last_insert_rowid changes found_rows row_count connection_id db_name object_id object_name schema_name type_name serverproperty
	format_type obj_description col_description has_table_privilege has_schema_privilege has_database_privilege has_column_privilege pg_has_role
	pg_typeof pg_size_pretty pg_relation_size pg_total_relation_size pg_table_size pg_indexes_size pg_database_size pg_column_size pg_tablespace_size
	pg_backend_pid pg_blocking_pids pg_is_in_recovery pg_postmaster_start_time pg_table_is_visible pg_encoding_to_char pg_current_wal_lsn pg_wal_lsn_diff
	pg_last_xact_replay_timestamp pg_last_wal_replay_lsn pg_last_wal_receive_lsn pragma_table_info pragma_table_list pragma_index_list pragma_foreign_key_list
	read_csv read_csv_auto read_parquet read_json read_json_auto point pg_size_bytes pg_partition_tree hstore cosine_distance l2_distance
	date_from_parts datetime_diff datetime_trunc format_datetime enum_range `

const readingFamilies = "json_ jsonb_ array_ regexp_ regr_ approx_ st_ pg_get_ pg_stat_get_"

// hidesStatement reports whether a string, a comment or a quoted name would hold
// a statement or a call in a dialect that ends it sooner, or does not know it.
func hidesStatement(t token, before token, disputed bool) bool {
	switch text := t.text; {
	case strings.HasPrefix(text, "--") && strings.Contains(strings.TrimSpace(text), "\r"): // where PostgreSQL ends a line
		return true
	case text[0] == '#', text[0] == '[', strings.HasPrefix(text, "--") && len(text) > 2 && text[2] > ' ' && text[2] != '-':
		if callsRoutine(text) || text[0] == '-' && strings.Contains(strings.ToUpper(text), "OUTFILE") {
			return true
		}
		disputed = true
	case text[0] == '$': // a name in MySQL, and a parameter in SQLite
		disputed = disputed || before.is("AS") || strings.ContainsAny(text, "#'") || strings.Contains(text, "--") || strings.Contains(text, "/*")
	}
	if !disputed {
		return false
	}
	_, rest, _ := strings.Cut(t.text, ";")
	for part := range strings.SplitSeq(rest, ";") {
		part = strings.TrimLeft(part, " \t\r\n(")
		if strings.HasPrefix(part, "/*") || isVerb(strings.ToUpper(part[:indexOrEnd(part, " \t\r\n/(\"`")])) {
			return true
		}
	}
	return false
}

// callsRoutine looks for name( in text that was not split into tokens.
func callsRoutine(text string) bool {
	parts := strings.Split(text, "(")
	return slices.ContainsFunc(parts[:len(parts)-1], func(part string) bool {
		name := part[len(strings.TrimRightFunc(part, func(c rune) bool { return c == '_' || unicode.IsLetter(c) || unicode.IsDigit(c) })):]
		return name != "" && !isBuiltIn(strings.ToLower(name))
	})
}
