# The language and its libraries. `cases.rs` describes the format.
arithmetic:
  values: &numbers [0, 1, -7, 12, 9223372036854775807, -9223372036854775807, 0.5, -2.25, 1234567.875, 0.00001234, text, true, [1], {a: 1}]
  probes: [v % 2, v + 1, v - 2, v * 3, 100 / v, 100 % v, -v, v + 0.5, v * 2.0, 1.0 / v, v - 0.25]
comparisons:
  values: *numbers
  probes: [v == 1, v == 1.0, v != 12u, v < 1, v <= 0.5, v > 1u, v >= -7, v < 'u', v > false, "v in [1, 12]", "v ? 1 : 2", "!v"]
nulls:
  values: [[null]]
  probes: ["v[0] == null", "v[0] < 1", "1 < v[0]", "v[0] + 1", "size(v[0])", "v[0].a", "has(v[0].a)", "v[0].all(x, x)", "'a' in v[0]", "string(v[0])", "v[0] || false"]
conversions:
  values: [0, -7, 12, 0.5, -2.75, 1234567.875, 0.00001234, 1.5e+300, "42", "-3", "4.5", "1e3", "true", "F", text, true]
  probes: [int(v), uint(v), double(v), string(v), bool(v), bytes(v), type(v), type(v) == int, dyn(v)]
unsigned:
  values: [0, 3, 9223372036854775807]
  probes: [uint(v) + 1u, uint(v) - 1u, uint(v) * 3u, 7u / uint(v), 7u % uint(v), int(uint(v) * 2u), double(uint(v))]
fields:
  values: &shapes [{a: {b: 1}}, {a: {c: ""}, d: []}, {a: text}, {}, [1, 2], [], text, 5]
  probes: [v.a, v.a.b, has(v.a), has(v.a.b), "v['a']", "v[0]", "v[2]", "v[1u]", "'a' in v", size(v), v.size()]
optionals:
  values: *shapes
  probes:
    - v.?a.hasValue()
    - v.?a.b.orValue('none')
    - v.?a.?c.value()
    - "v[?0].orValue(-1)"
    - "v[?'d'].or(v.?a).orValue(0)"
    - has(v.?a.b)
    - optional.ofNonZeroValue(v).hasValue()
    - "v.?a.optFlatMap(a, a.?b).orValue(0)"
    - "[?v.?a, ?optional.none()].size()"
    - "{?'x': v.?a}"
    - "optional.unwrap([v.?a, v.?d])"
macros:
  values: &lists [[3, 1, 2], [1, 1, 5], [], [0], [1.5, 0.5], [b, a, b], [1, a], 7, text]
  probes:
    - v.all(x, x > 0)
    - v.exists(x, x > 2)
    - v.exists_one(x, x == 1)
    - v.exists_one(x, x > 2)
    - v.map(x, x + x)
    - v.map(x, x != 1, [x])
    - v.filter(x, 6 / x > 2)
    - v.all(x, v.exists(x, x == 1) || x == 0)
two-variables:
  values: [[3, 1, 2], [], [a, a], {a: 1}, {b: a, a: a}, {}]
  probes:
    - v.all(k, x, k != x)
    - v.exists(k, x, k == x)
    - v.existsOne(k, x, x == 1)
    - v.transformList(k, x, [k, x]).size()
    - v.transformList(k, x, x == 1, k)
    - v.transformMap(k, x, [x])
    - v.transformMap(k, x, x != 1, k)
    - "v.transformMapEntry(k, x, {x: 0})"
    - "v.transformMapEntry(k, x, x == 1, {k: x})"
lists:
  values: [[3, 1, 2], [1, 1, 5], [], [1.5, 0.5], [b, a, b]]
  probes:
    - v.isSorted()
    - v.sum()
    - v.min()
    - v.max()
    - v.indexOf(1)
    - v.lastIndexOf('b')
    - v.first().orValue('none')
    - v.last().orValue('none')
    - v + v
    - "v == [3.0, 1.0, 2.0]"
    - v.join('-')
sets:
  values: [[3, 1, 2], [1, 1], [], [1.0, 2.5], [a]]
  probes: ["sets.contains(v, [1])", "sets.contains([1, 2, 3], v)", "sets.equivalent(v, [1])", "sets.intersects(v, [2, 3])"]
string-cases:
  texts: &words [hello world, " Padded\_ ", ÄrgerlichÉ, a, "", "a,b,,c", banana, 日本語のテキスト, 'say "hi" \ there']
  probes: [v.size(), v.lowerAscii(), v.upperAscii(), v.trim(), strings.quote(v), v.contains('an'), v.startsWith('a'), v.endsWith('a'), size(bytes(v)), string(bytes(v) + b'!')]
string-positions:
  texts: *words
  probes: [v.charAt(1), v.charAt(5), v.substring(2), "v.substring(1, 4)", "v.substring(3, size(v))", v.indexOf('a'), "v.indexOf('a', 2)", "v.indexOf('', 3)", v.lastIndexOf('a'), "v.lastIndexOf('an', 2)", "v.lastIndexOf('の')"]
string-parts:
  texts: *words
  probes: ["v.split(',')", "v.split(',', 2)", "v.split('a', 0)", "v.split('').size()", "v.split('', 3)", "v.replace('a', 'oo')", "v.replace('a', '', 1)", "v.replace('', '-', 2)", "v.split('a', -1).join()"]
wrong-receivers:
  values: [5, [a], {a: b}]
  probes: [v.startsWith('a'), v.contains('a'), v.lowerAscii(), v.matches('a'), v.split('a'), v.find('a'), quantity(v) == quantity('1'), isURL(v), isIP(v), v.trim(), int(v)]
printf:
  values: [5, -255, 1234.5678, 0.00025, text, true, [1, a, 2.5], {k: [true], j: v}]
  probes:
    - "'%s and 100%%'.format([v])"
    - "'%d'.format([v])"
    - "'%f %.1f %.0f'.format([v, v, v])"
    - "'%e'.format([v])"
    - "'%x %X'.format([v, v])"
    - "'%o'.format([v])"
    - "'%b'.format([v])"
    - "'%s'.format([[duration('90s'), timestamp('2030-01-02T03:04:05Z'), null, b'x']])"
regex:
  texts: [abc-123.def_45, "${HOME}/x", "<a>&[b]", "", "1.2.3", ÄÖ ü]
  probes:
    - v.matches('^[\\w-.]+$')
    - matches(v, '\\d{2,}')
    - v.matches('\\${[A-Z]+}')
    - v.find('[[:alpha:]]+')
    - v.find('\\<.\\>|[&[]+')
    - v.find('\\Q.2.\\E')
    - v.findAll('[0-9]+')
    - v.findAll('[^a-z]', 2)
    - v.findAll('x*').size()
    - v.findAll('\\W\\b')
quantities:
  texts: ["0", "1", 100m, 700m, 1000m, 1.5Gi, 2Gi, 1.5k, -3M, "12e3", 1E, "5e-10", "1.", ".5", 1Ei, 8Ei, 0Ei, Ei, +4Ki, "", 1GB, 1K, 10 m, "123456789012345678901"]
  probes:
    - isQuantity(v)
    - sign(quantity(v))
    - quantity(v).isInteger()
    - quantity(v).asInteger()
    - "quantity(v).asApproximateFloat() > 1e28 ? 'huge' : '%e'.format([quantity(v).asApproximateFloat()])"
    - quantity(v).compareTo(quantity('1'))
    - "[quantity(v).isGreaterThan(quantity('1Gi')), quantity(v).isLessThan(quantity('1n')), quantity(v) == quantity('1500')]"
    - quantity(v).add(2).sub(quantity('1k')).isInteger()
    - quantity(v).add(quantity('500m')).sub(1).compareTo(quantity('0'))
urls:
  texts:
    - https://example.com/a/b?x=1&x=2&y=a+b%21#top
    - HTTP://User:pw@Example.COM:80
    - https://[::1]:8443/with space/ü
    - /only/a/path?
    - //no-scheme/path
    - mailto:someone@example.com
    - example.com/path
    - https://example.com/%2F/%zz
    - https://example.com:port/
    - ""
  probes:
    - "[isURL(v), format.uri().validate(v).hasValue()]"
    - "isURL(v) ? [url(v).getScheme(), url(v).getHost(), url(v).getHostname(), url(v).getPort(), url(v).getEscapedPath()] : []"
    - "isURL(v) ? url(v).getQuery().transformMap(key, values, values.filter(value, value.matches('^[ -~]*$'))) : {}"
url-errors:
  values: [example.com, "", "://a", "https://a b/", "https://a:b/", "https://a/%zz", "https://a/?b#%", "https://a[b/", "https://[host]/"]
  probes: [url(v).getHost(), "format.uri().validate(v).orValue([])"]
addresses:
  texts: [10.0.0.1, 127.0.0.1, 0.0.0.0, 169.254.1.1, 224.0.0.5, 255.255.255.255, 010.0.0.1, "::", "::1", "fe80::1", "ff02::2", "2001:DB8:0:0::1", "::ffff:1.2.3.4", "fe80::1%eth0", host]
  probes:
    - isIP(v)
    - "isIP(v) ? [string(ip(v)), string(ip(v).family())] : []"
    - "isIP(v) ? [ip.isCanonical(v), ip(v) == ip('::1'), type(ip(v)) == net.IP] : []"
    - "isIP(v) ? [ip(v).isUnspecified(), ip(v).isLoopback(), ip(v).isGlobalUnicast()] : []"
    - "isIP(v) ? [ip(v).isLinkLocalUnicast(), ip(v).isLinkLocalMulticast()] : []"
    - cidr('10.0.0.0/8').containsIP(string(v))
networks:
  texts: [10.0.0.0/8, 10.1.2.3/16, 0.0.0.0/0, 192.168.0.1/32, 10.0.0.0/33, 10.0.0.0/08, 10.0.0.0, "2001:db8::5/64"]
  probes:
    - isCIDR(v)
    - "isCIDR(v) ? [string(cidr(v)), string(cidr(v).ip()), string(cidr(v).masked()), string(cidr(v).prefixLength())] : []"
    - "isCIDR(v) ? [cidr(v).containsIP(ip('10.1.0.9')), cidr(v).containsCIDR('10.1.2.0/24'), cidr('10.0.0.0/8').containsCIDR(cidr(v))] : []"
    - "isCIDR(v) && cidr(v) == cidr(v).masked()"
conversion-errors:
  values: [host, "::ffff:1.2.3.4", "", "1.2"]
  probes: ["v != '1.2' && ip(v) == ip('::1')", cidr(v) == cidr('::/0'), "v.size() < 5 && semver(v) == semver('1.0.0')", duration(v), timestamp(v)]
versions:
  texts: [1.2.3, 1.2.3-rc.1, 1.2.3+build, v1.2, 01.02.03, "1", 2.0.0-alpha.10, 1.2.3-01, 1.2-rc, ""]
  probes:
    - "[isSemver(v), isSemver(v, true)]"
    - "isSemver(v, true) ? [semver(v, true).major(), semver(v, true).minor(), semver(v, true).patch()] : []"
    - "isSemver(v) ? semver(v).compareTo(semver('1.2.3')) : 9"
    - "isSemver(v) ? [semver(v).isLessThan(semver('2.0.0-alpha.9')), semver(v).isGreaterThan(semver('1.2.3-rc')), semver(v) == semver('1.2.3')] : []"
name-formats:
  texts: &names [web, Web, web-, 1web, a.b, a_b, "", example.com/name, /name, a/b/c, aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa]
  probes:
    - format.dns1123Label().validate(v).orValue([])
    - format.dns1123Subdomain().validate(v).orValue([])
    - format.dns1035Label().validate(v).orValue([])
    - format.qualifiedName().validate(v).orValue([])
    - format.labelValue().validate(v).orValue([])
prefix-formats:
  texts: *names
  probes:
    - format.dns1123LabelPrefix().validate(v).hasValue()
    - format.dns1123SubdomainPrefix().validate(v).hasValue()
    - format.dns1035LabelPrefix().validate(v).hasValue()
    - format.named('dns1123Label').value().validate(v).hasValue()
    - format.named(v).hasValue()
value-formats:
  texts: [123e4567-e89b-12d3-a456-426614174000, aGVsbG8=, aGVsbGf=, aGVsbG8, "2030-02-28", "2030-02-30", "2030-01-02T03:04:05Z", "2030-01-02t03:04:05.5+01:00", ""]
  probes:
    - format.uuid().validate(v).orValue([])
    - format.byte().validate(v).orValue([])
    - format.date().validate(v).orValue([])
    - format.datetime().validate(v).orValue([])
durations:
  texts: [1h30m, 90s, -1.5h, 250ms, "0", 1us5ns, 1d, h, 2562048h]
  probes:
    - duration(v)
    - "[duration(v).getHours(), duration(v).getMinutes(), duration(v).getSeconds(), duration(v).getMilliseconds()]"
    - "[duration(v) + duration('1m'), duration(v) - duration('1m'), [duration(v), duration(v)].sum()]"
    - duration(v) > duration('1m')
    - timestamp('2030-01-01T00:00:00Z') + duration(v)
timestamps:
  values: ["2030-03-31T00:59:58.125Z", "2028-12-31T23:30:00-02:00", "2030-01-01", 86400]
  probes:
    - timestamp(v)
    - int(timestamp(v))
    - "[timestamp(v).getFullYear(), timestamp(v).getMonth(), timestamp(v).getDate(), timestamp(v).getDayOfMonth()]"
    - "[timestamp(v).getDayOfWeek(), timestamp(v).getDayOfYear(), timestamp(v).getSeconds(), timestamp(v).getMilliseconds()]"
    - "[timestamp(v).getHours(), timestamp(v).getHours('+05:30'), timestamp(v).getMinutes('-03:30'), timestamp(v).getHours('UTC')]"
    - timestamp(v) - timestamp('2030-01-01T00:00:00Z')
    - timestamp(v) - duration('1h') < timestamp('2030-01-01T00:00:00Z')
literals:
  values: [1]
  probes: ["0x1F + v", "1e2 + 0.5", "r'\\d' + \"\\x41\\u00e9\\101\"", "'''it's'''", "{1: 'a', 2: 'b'}[v]", "{true: 1}[v == 1]", "-9223372036854775808", "b'\\x61' < b'b'", "null == v"]
