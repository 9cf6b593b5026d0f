package meaning

import "strings"

// isBuiltIn reports whether a name before a bracket is syntax, or a database's own function that only reads.
func isBuiltIn(function string) bool {
	function = strings.TrimPrefix(strings.TrimPrefix(function, "pg_catalog."), "safe.")
	for family := range strings.FieldsSeq(readingFamilies) {
		// ClickHouse's families are in camel case, so uniq_cleanup is not of one.
		if strings.HasPrefix(function, family) && (strings.Contains(family, "_") || !strings.ContainsAny(function, "_.")) {
			return true
		}
	}
	if sqlSyntax.has(function) || readingFunctions.has(function) {
		return true
	}
	for combinator := range strings.FieldsSeq(combinators) {
		if rest, ok := strings.CutSuffix(function, combinator); ok && readingFunctions.has(rest) {
			return true
		}
	}
	return false
}

// combinators are what ClickHouse adds to a function's name, as in sumIf.
const combinators = "if merge state array map distinct ornull orzero ordefault"

const readingFamilies = `json_ jsonb_ array_ regexp_ regr_ approx_ st_ pg_get_ pg_stat_get_ bitmap_ hll_ url_extract_ sys.dm_ hll_count. jsonextract simplejsonextract
	tostartof torelative toint touint tofloat todecimal todate toyyyymm tointerval tounixtimestamp quantile uniq grouparray dictget formatreadable
	parsedatetime splitby multisearch try_to_`

// sqlSyntax are the keywords and types that a bracket may follow.
const sqlSyntax words = ` select from where and or not in exists any all some on using join as over filter group by having when then else case between
	like ilike is distinct union intersect except values lateral with materialized top limit offset partition rollup cube sets grouping row array struct
	interval index key system bernoulli tablesample repeatable apply pivot unpivot for against match explain analyze verbose qualify escape zone to
	option exclude columns stdout csv first next of div xor regexp rlike binary varchar nvarchar nchar character varying decimal numeric number float double
	int integer bigint datetime2 timestamptz minus prewhere asof rename keep within returning prior sample
	at before precision bit varbinary varchar2 datetimeoffset bignumeric string vector tinyint smallint signed unsigned table window rows end
	nullable lowcardinality fixedstring datetime64 optimize maxdop asc desc root placing match_recognize pattern
	fields calendar_year calendar_quarter calendar_month fiscal_year fiscal_quarter day_only count_distinct tolabel `

const readingFunctions = commonFunctions + postgresFunctions + mysqlFunctions + sqlServerFunctions + warehouseFunctions + lakeFunctions + clickHouseFunctions

// Those that several databases have, or that most queries use.
const commonFunctions words = ` count count_big count_if countif sum total avg min max min_by max_by arg_min arg_max argmin argmax median mode every any_value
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

// Of PostgreSQL, with its usual extensions, and Redshift.
const postgresFunctions words = ` acosh asinh atanh cosh sinh tanh sind cosd tand factorial scale min_scale trim_scale numnode querytree strip ts_lexize ts_filter ts_debug
	tsvector_to_array strict_word_similarity show_trgm difference metaphone dmetaphone levenshtein_less_equal casefold parse_ident to_ascii to_bin to_oct
	to_regproc to_regprocedure to_regrole to_regnamespace sha224 sha384 hmac hashtextextended get_byte get_bit timeofday date_subtract lower_inc upper_inc
	lower_inf upper_inf range_agg range_merge range_intersect_agg multirange datemultirange tstzmultirange enum_first enum_last trim_array masklen netmask
	broadcast family abbrev text inet int4 int8 float8 bool box circle polygon area center ll_to_earth earth_distance earth_box geography geometry
	geometrytype postgis_version postgis_full_version xmlelement xmlforest xmlattributes xmlconcat xmlparse xmlserialize xmltable xmlexists xpath_exists
	akeys avals each nlevel subpath ltree2text vector_dims vector_norm inner_product l1_distance uuidv4 uuidv7 uuid_extract_timestamp shobj_description
	aclexplode acldefault has_function_privilege has_sequence_privilege has_any_column_privilege row_security_active pg_type_is_visible
	pg_function_is_visible pg_describe_object pg_relation_filepath pg_relation_filenode pg_partition_root pg_partition_ancestors pg_options_to_table
	pg_index_column_has_property pg_indexam_has_property pg_input_is_valid pg_conf_load_time pg_current_wal_insert_lsn pg_current_wal_flush_lsn
	pg_walfile_name pg_is_wal_replay_paused pg_current_snapshot txid_current_snapshot mxid_age pg_client_encoding pg_collation_for pgstattuple pgstatindex
	time_bucket_gapfill locf interpolate histogram hypertable_size approximate_row_count convert_timezone strtol is_valid_json auth.uid auth.role auth.jwt `

// Of MySQL and SQLite.
const mysqlFunctions words = ` addtime subtime makedate maketime microsecond period_add period_diff from_days to_seconds utc_time get_format conv bin oct ord sha make_set export_set
	charset collation coercibility inet6_aton inet6_ntoa is_ipv4 is_ipv6 is_uuid format_bytes format_pico_time extractvalue system_user current_role
	uncompress jsonb likely unlikely likelihood zeroblob randomblob total_changes sqlite_source_id matchinfo pragma_table_xinfo pragma_index_info
	pragma_index_xinfo pragma_database_list pragma_page_count pragma_page_size `

// Of SQL Server and Oracle.
const sqlServerFunctions words = ` datediff_big date_bucket datetimefromparts datetime2fromparts timefromparts sysutcdatetime sysdatetimeoffset switchoffset parse try_parse parsename
	str string_escape formatmessage square atn2 stdevp var varp checksum_agg binary_checksum hashbytes grouping_id freetext containstable freetexttable
	db_id schema_id object_schema_name object_definition objectproperty objectpropertyex columnproperty indexproperty databasepropertyex fileproperty
	col_name col_length index_col stats_date type_id suser_name suser_sname user_name host_name app_name is_member is_srvrolemember has_perms_by_name
	ident_current scope_identity sys_context sys_guid userenv sys_connect_by_path numtodsinterval numtoyminterval next_day from_tz sys_extract_utc
	to_timestamp_tz to_clob to_nchar lnnvl nanvl bitand lengthb substrb instrb rawtohex hextoraw ora_hash standard_hash nlssort nls_upper stats_mode vsize
	dump dbms_lob.substr dbms_lob.getlength dbms_lob.instr dbms_metadata.get_ddl dbms_xplan.display dbms_xplan.display_cursor dbms_random.value `

// Of BigQuery and Snowflake.
const warehouseFunctions words = ` safe_offset ordinal safe_ordinal safe_add safe_subtract safe_multiply safe_negate safe_convert_bytes_to_string ieee_divide is_nan is_inf logical_and
	logical_or farm_fingerprint generate_uuid generate_timestamp_array range_bucket current_datetime datetime_add datetime_sub time_add time_sub time_diff
	time_trunc timestamp_micros timestamp_millis timestamp_seconds timestamp_bucket unix_date unix_micros unix_millis unix_seconds date_from_unix_date
	format_time parse_datetime parse_time parse_numeric to_json_string to_code_points code_points_to_string from_hex byte_length contains_substr
	edit_distance normalize_and_casefold int64 float64 lax_string lax_int64 lax_float64 lax_bool zeroifnull nullifzero div0null equal_null booland_agg
	boolor_agg conditional_true_event conditional_change_event kurtosis skew hll hash_agg uniform seq4 seq8 generator uuid_string identifier to_decimal
	to_numeric to_double to_boolean to_binary to_time to_array to_object to_variant to_geography to_timestamp_ntz to_timestamp_ltz try_parse_json
	check_json strip_null_value is_null_value is_array is_object get get_path get_ignore_case object_keys object_agg object_insert object_delete
	object_pick object_construct_keep_null arrays_overlap arrays_zip split_to_table strtok strtok_to_array startswith endswith editdistance
	jarowinkler_similarity parse_url parse_ip base64_encode base64_decode_string hex_encode time_slice timeadd time_from_parts timestamp_from_parts
	dayofweekiso weekiso yearofweek previous_day haversine get_ddl result_scan last_query_id current_warehouse current_account current_region
	current_version current_session information_schema.query_history information_schema.task_history information_schema.copy_history
	net.host net.reg_domain net.public_suffix net.ip_from_string net.safe_ip_from_string net.ip_to_string net.ip_trunc ml.predict ml.evaluate ml.forecast `

// Of DuckDB, Trino and Spark.
const lakeFunctions words = ` list_transform list_filter list_reduce list_contains list_has_any list_has_all list_aggregate list_distinct list_unique list_sort list_reverse
	list_slice list_extract list_concat list_append list_position list_value list_sum list_avg list_min list_max list_count list_zip
	list_cosine_similarity struct_pack struct_extract map map_keys map_values map_entries map_agg map_filter map_concat map_extract map_from_entries
	map_from_arrays multimap_agg mad entropy skewness product geometric_mean arbitrary epoch_ms epoch_us epoch_ns datesub isodow isoyear str_split
	strip_accents strlen prefix suffix jaccard jaro_winkler_similarity isnan isinf bar read_ndjson read_ndjson_auto read_xlsx parquet_scan parquet_schema
	parquet_metadata delta_scan iceberg_scan duckdb_tables duckdb_columns duckdb_views duckdb_schemas duckdb_settings duckdb_indexes duckdb_constraints
	try element_at transform transform_keys transform_values reduce aggregate zip zip_with slice sequence any_match all_match none_match
	levenshtein_distance to_utf8 from_utf8 xxhash64 url_decode url_encode date_parse from_iso8601_date from_iso8601_timestamp to_iso8601 to_unixtime
	at_timezone with_timezone day_of_week day_of_month day_of_year week_of_year last_day_of_month collect_list collect_set explode explode_outer
	posexplode posexplode_outer inline stack size sort_array named_struct get_json_object from_json schema_of_json str_to_map percentile percentile_approx
	from_utc_timestamp to_utc_timestamp to_unix_timestamp format_number format_string base64 unbase64 pmod bround try_divide try_element_at `

// Of ClickHouse, without their combinators.
const clickHouseFunctions words = ` multiif anylast anyheavy topk groupuniqarray groupbitor stddevpop stddevsamp varpop varsamp medianexact avgweighted windowfunnel retention
	sequencematch sequencecount laginframe leadinframe runningdifference neighbor toyear toquarter tomonth toweek toisoweek toyearweek todayofmonth
	todayofweek todayofyear tohour tominute tosecond tomonday tolastdayofmonth totime totimezone touuid tobool totypename tofixedstring tonullable
	tojsonstring toipv4 yesterday now64 addseconds addminutes addhours adddays addweeks addmonths addyears subtractminutes subtracthours subtractdays
	subtractweeks subtractmonths subtractyears formatdatetime fromunixtimestamp fromunixtimestamp64milli has hasany hasall hastoken indexof empty notempty
	tuple tupleelement untuple arraymap arrayfilter arrayjoin arraysort arrayreversesort arraysum arrayavg arraymin arraymax arraycount arrayexists
	arrayall arrayfirst arraydistinct arrayuniq arrayconcat arraystringconcat arrayelement arrayslice arrayenumerate arrayflatten arrayreduce arrayzip
	arraycumsum arraydifference arrayintersect mapkeys mapvalues mapcontains jsonhas jsonlength isvalidjson replaceall replaceone replaceregexpall
	replaceregexpone extractall positioncaseinsensitive lowerutf8 upperutf8 lengthutf8 substringutf8 leftpad trimboth assumenotnull isnotnull intdiv
	modulo divide multiply plus roundbankers domain domainwithoutwww topleveldomain path protocol querystring cutquerystring extracturlparameter
	decodeurlcomponent cityhash64 siphash64 ipv4numtostring generateuuidv4 numbers currentdatabase currentuser hostname uptime normalizequery `
