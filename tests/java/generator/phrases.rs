//! The grammar. `Generator::expand` says what each `$` and the letter after it stand for. `#` is a
//! number that makes names unique, and `@` is the body of a loop.
//!
//! Phrases assign to `x`, `y`, `p`, `f`, `d`, the checksum `s` and the point `o`. They only read
//! the count `n` (to 70), `m` (to 3) and the offset `k`. At first `r` is 0 and `z` is no loop's
//! index. The arrays `a` and `b` may be one array; `c` has another type of element.

pub type Phrases = &'static [&'static str];

/// Each has leaves, and then branches.
pub type Expressions = [Phrases; 2];

#[rustfmt::skip]
pub const INTS: Expressions = [
    &["x", "x", "y", "y", "$I", "$I", "$k", "$K", "n", "o.x", "shared.x"],
    &[
        "($i $a $i)", "($i $a $i)", "($i $b $i)", "($i $b $K)", "($i $a $K)", "($i $h $i)",
        "($i $h $K)", "($i $q $K)", "($i $q ($i | 1))", "($i $q y)", "(- $i)", "(~$i)", "(int) $l",
        "(int) $f", "(int) $d", "(int) (byte) $i", "(int) (short) $i", "(int) (char) $i",
        "($c ? $i : $i)", "Math.$m($i, $i)", "Math.abs($i)", "Math.floorMod($i, $K)",
        "Integer.rotateLeft($i, $i)", "Integer.bitCount($i)", "Long.numberOfLeadingZeros($l)",
        "Integer.numberOfTrailingZeros($i)", "Long.compare($l, $l)", "Double.compare($d, $d)",
        "Integer.compareUnsigned($i, $i)", "Math.round($f)", "(int) $A[$X]", "$A.length",
    ],
];

#[rustfmt::skip]
pub const LONGS: Expressions = [
    &["p", "p", "$W", "o.y", "(long) x", "(long) $I"],
    &[
        "($l $a $l)", "($l $a $i)", "($l $b $l)", "($l $h $i)", "($l $h $K)", "($l $q $W)",
        "($l $q ($l | 1))", "(- $l)", "(long) $i", "($i & 0xFFFFFFFFL)", "(long) $f", "(long) $d",
        "($c ? $l : $l)", "Math.$m($l, $l)", "Math.abs($l)", "Math.floorDiv($l, $W)",
        "Math.multiplyHigh($l, $l)", "Long.reverseBytes($l)", "Math.round($d)",
    ],
];

#[rustfmt::skip]
pub const FLOATS: Expressions = [
    &["f", "f", "f", "(float) $D"],
    &[
        "($f $a $f)", "($f $q $f)", "(- $f)", "(float) $i", "(float) $l", "(float) $d",
        "Math.$m($f, $f)", "Math.abs($f)", "($c ? $f : $f)",
    ],
];

#[rustfmt::skip]
pub const DOUBLES: Expressions = [
    &["d", "d", "$D"],
    &[
        "($d $a $d)", "($d $a $D)", "($d $q $d)", "($d / $D)", "(- $d)", "(0.0 - $d)",
        "(double) $i", "(double) $l", "(double) $f", "Math.$m($d, $d)", "Math.abs($d)",
        "Math.sqrt($d)", "Math.floor($d)", "Math.ceil($d)", "Math.rint($d)", "Math.signum($d)",
        "($c ? $d : $d)", "(d $< $D ? d : $D)",
    ],
];

#[rustfmt::skip]
pub const CONDITIONS: Expressions = [
    &["((x & 1) == 0)", "(x $< y)", "($I $< $k)", "(($I & $k) == 0)", "(f $< d)", "$r"],
    &[
        "($i $< $i)", "($i $< $K)", "($l $< $l)", "($f $< $f)", "!($d $< $d)", "($c && $c)",
        "($c || $c)", "($c ^ $c)", "($i + $K $< $i)", "(x >= 0 && x < $i)", "($o == o)",
    ],
];

/// What one trip of a loop over integers computes.
#[rustfmt::skip]
pub const WHOLE_LANES: Expressions = [
    &["$A[$X]", "$A[$X]", "$A[$X]", "$A[$X]", "($T) c[$X]", "($T) x", "($T) p", "$K", "$I"],
    &[
        "($e $a $e)", "($e $a $e)", "($e $b $e)", "($e $h $k)", "($e $h $K)", "($e $h y)",
        "($e $h $e)", "($e $q $k)", "(- $e)", "(~$e)", "($T) $e", "Math.$m($e, $e)",
        "Math.abs($e)", "($e $< $e ? $e : $e)", "($A[$X] & 255)",
    ],
];

#[rustfmt::skip]
pub const REAL_LANES: Expressions = [
    &["$A[$X]", "$A[$X]", "$A[$X]", "$A[$X]", "($T) c[$X]", "($T) d", "($T) $D", "($T) $I"],
    &[
        "($e $a $e)", "($e $a $e)", "($e $a $e)", "($e / $e)", "(- $e)", "Math.$m($e, $e)",
        "Math.abs($e)", "($T) Math.sqrt($e)", "($e $< $e ? $e : $e)",
    ],
];

#[rustfmt::skip]
pub const INT_CONSTANTS: Phrases = &[
    "1", "2", "3", "7", "8", "10", "16", "31", "32", "33", "63", "255", "641", "65535", "(-1)",
    "(-2)", "(-7)", "(-128)", "(1 << 30)", "Integer.MAX_VALUE", "Integer.MIN_VALUE",
];

#[rustfmt::skip]
pub const LONG_CONSTANTS: Phrases = &[
    "1L", "3L", "8L", "10L", "(-1L)", "(-5L)", "(1L << 31)", "(1L << 32)", "1000000007L",
    "Long.MAX_VALUE", "Long.MIN_VALUE",
];

pub const DOUBLE_CONSTANTS: Phrases =
    &["0.0", "(-0.0)", "1.0", "(-1.0)", "2.0", "0.1", "3.0", "1e30", "Double.NaN", "(1 / 0.0)"];

/// False in the first rounds.
pub const RARE: Phrases = &["(r == $k)", "(r != 0)", "wild", "($I == z)", "($I == z)", "(y < 0)"];

pub const INDICES: Phrases = &["$I", "$I", "$I", "$I", "$I", "$I + k", "$I + 1", "$I + $k"];

#[rustfmt::skip]
pub const POINTS: Phrases = &[
    "o", "o", "new Point($i, p)", "new Point(x, $l)", "shared", "($r ? shared : new Point(y, 1))",
    "((x & 2) == 0 ? o : new Point($i, 3))", "o.copy()", "new Point(x, 4).leak($r)",
];

#[rustfmt::skip]
pub const RECEIVERS: Phrases = &[
    "SHAPES[r]", "SHAPES[x & 1]", "SHAPES[r | $I & 1]", "SHAPES[$i & 7]", "BASES[$i & 3]",
    "($c ? new Square() : new Oval())", "($r ? SHAPES[$k] : new Line($i))",
];

#[rustfmt::skip]
pub const CLASSES: Phrases = &[
    "Square", "Base", "Shape", "Round", "Cube", "Number", "int[]", "Shape[]", "Object[]", "Record",
];

#[rustfmt::skip]
pub const CAUGHT: Phrases = &[
    "RuntimeException", "RuntimeException", "Failure", "IndexOutOfBoundsException",
    "ArithmeticException | NullPointerException", "ClassCastException | IllegalStateException",
];

/// Loops whose index suits the arrays, at least at first.
pub const ARRAY_LOOPS: Phrases = &[
    "for (int i# = 0; i# < $N; i#++) {@}",
    "for (int i# = 0; i# < $N; i#++) {@}",
    "for (int i# = 0; i# < $M; i#++) {@}",
    "for (int i# = k; i# <= $N; i#++) {@}",
    "for (int i# = 0; i# < $N; i# += $k) {@}",
    "for (int i# = $N - 1; i# >= 0; i#--) {@}",
    "for (int i# = $N; i# > k; i# -= $k) {@}",
    "for (int i# = 0; i# != $N; i#++) {@}",
    "for (int i# = 0; i# < 17; i#++) {@}",
    "for (long j# = 0; j# < $N; j#++) { int i# = (int) j#; @}",
];

pub const SHORT_LOOPS: Phrases = &[
    "for (int i# = 0; i# < m; i#++) {@}",
    "for (int i# = 0; i# < 3; i#++) {@}",
    "for (int i# = m; i# > 0; i#--) {@}",
    "for (int i# = 0; i# < r % 3; i#++) {@}",
];

/// Where the counter may wrap around, `t#` or the step ends the loop.
pub const EDGE_LOOPS: Phrases = &[
    "for (int i# = Integer.MAX_VALUE - $N; i# < Integer.MAX_VALUE; i#++) {@}",
    "for (int i# = Integer.MIN_VALUE + $N; i# > Integer.MIN_VALUE; i#--) {@}",
    "for (int i# = Integer.MAX_VALUE - $N; i# > 0; i# += $k) {@}",
    "for (int i# = x, e# = x + $N; i# < e#; i#++) {@}",
    "for (int i# = y, e# = y - $N; i# != e#; i#--) {@}",
    "for (int e# = x, i# = e# - $N, t# = 0; i# <= e# && t# < $N + 3; i# += $k, t#++) {@}",
    "for (int e# = y, i# = e# + $N, t# = 0; i# >= e# && t# < $N + 3; i# -= $k, t#++) {@}",
    "for (int e# = Integer.MAX_VALUE - 7 + r, i# = e# - $N, t# = 0; i# < e#; i# += $k) {
        if (++t# > $N + 3) break; @}",
    "for (int e# = Integer.MIN_VALUE + 7 - r, i# = e# + $N, t# = 0; i# >= e#; i#--) {
        if (++t# > $N + 3) break; @}",
    "for (int i# = -2000000000; i# < 1500000000 - m; i# += 500000000) {@}",
    "for (int i# = 0, t# = 0; i# < $N && t# < 9; i# += k, t#++) {@}",
    "for (int i# = 1; i# < $N; i# *= 2) {@}",
    "for (long j# = p, e# = p + $N; j# < e#; j#++) { int i# = (int) j#; s += j#; @}",
    "for (long j# = Long.MAX_VALUE - $N; j# > 0; j# += $k) { int i# = (int) j#; s ^= j#; @}",
    "for (long j# = Integer.MAX_VALUE - 2L; j# < Integer.MAX_VALUE + (long) $N; j#++) {
        int i# = (int) j#; @}",
    "for (byte i# = (byte) (127 - $N); i# > 0; i#++) {@}",
    "for (char i# = (char) $N; i# < 100; i#--) {@}",
];

/// Bodies that a vectorizer would take, and their near misses.
pub const MAPS: Phrases = &[
    "$A[$X] = ($T) $e;",
    "$A[$X] = ($T) $e;",
    "$A[$X] = ($T) $e;",
    "$A[$X] $a= $e;",
    "a[$X] = b[$X];",
    "a[$I] = ($T) $e; b[$X] = ($T) $e;",
    "a[$I + $k] = ($T) (a[$I] $a $e);",
    "a[$I] = ($T) (a[$I + $k] $a $e);",
    "a[$I] = b[n - $I];",
    "c[$X] = ($U) $e;",
    "$A[$X] = ($T) x;",
    "x $a= $e;",
    "y $b= (int) $e;",
    "p += $e;",
    "d $a= $e;",
    "f += $e;",
    "x = Math.$m(x, (int) $e);",
    "a[$X] = ($T) $e; p ^= (long) b[$X];",
    "if ($e $< $e) $A[$X] = ($T) $e;",
    "if ($e $< $e) y++;",
    "if ($r) { $S } $A[$X] = ($T) $e;",
    "$A[$X] = ($T) $e; $J",
    "flags[$X] = $e $< $e;",
    "flags[$X] $b= !flags[$X];",
    "if (flags[$X]) x += $e;",
];

pub const ARRAYS: Phrases = &[
    "$V",
    "$V",
    "$V $V",
    "try { $V } catch ($C e#) { s += bits(e#) + x; }",
    "{ $T t# = ($T) $k; for (int i# = 0; i# < $N; i#++) t# $a= a[i#] $a b[i#]; s += bits(t#); }",
    "{ $T t# = a[0]; for (int i# = 0; i# < $N; i#++) t# = ($T) Math.$m(t#, b[i#]);
        s += bits(t#); }",
    "{ int i# = 0; try { for (; i# < $N; i#++) a[i#] $a= b[i# + k]; }
        catch (RuntimeException e#) { y++; } s += i#; }",
    "{ int i# = $N; do { a[i#] += b[i#]; } while (--i# > k); s += i#; }",
];

pub const COPIES: Phrases = &[
    "System.arraycopy($A, k, $A, $k, n);",
    "System.arraycopy($A, m, $A, k, $k);",
    "System.arraycopy(a, 0, $r ? (Object) c : b, k, n - r);",
    "java.util.Arrays.fill($A, k, n + m + 3, ($T) $i);",
    "{ $T[] t# = $A.clone(); a[m] = ($T) $i; t#[k]++; s += bits(t#[m]); $w b = t#; }",
    "{ $T[] t# = java.util.Arrays.copyOf(a, n + k + 1); s += bits(t#[n]); $w note(t#); }",
    "{ $T[] t# = new $T[n + k]; System.arraycopy(a, m, t#, 0, n); $S note(t#); }",
    "{ $T[] t# = new $T[m + k + 1]; t#[m] = ($T) $i; $S s += bits(t#[k]) + t#.length; }",
    "{ $T[] t# = { ($T) $i, ($T) $d, ($T) $l, 0 }; $S t#[$c ? 1 : r]++; $w note(t#);
        s += bits(t#[1]) - bits(t#[m]); }",
    "{ $T[] t# = new $T[8]; java.util.Arrays.fill(t#, ($T) $i); System.arraycopy(a, k, t#, 2, 3);
        System.arraycopy(t#, 1, t#, 2, 4); s += bits(t#[2]) - bits(t#.clone()[5]); }",
    "{ $T[][] t# = new $T[m + 1][k + 1]; t#[m][k] = ($T) $i; $w t#[0] = a; note(t#[0]); }",
    "for ($T v# : $A) s = s * 31 + bits(v#);",
    "s += bits(java.util.Arrays.equals(a, b));",
    "{ a[m] = ($T) $i; b[k] = ($T) $l; s += bits(a[m]); }",
    "{ int v# = $i, j# = $X; bytes[j#] = (byte) v#; bytes[j# + 1] = (byte) (v# >> 8);
        bytes[j# + 2] = (byte) (v# >> 16); bytes[j# + 3] = (byte) (v# >>> 24); }",
    "{ long v# = $l; bytes[n] = (byte) (v# >> 24); bytes[n + 1] = (byte) (v# >> 16); $w $S
        bytes[n + 2] = (byte) (v# >> 8); bytes[n + 3] = (byte) v#; }",
    "{ bytes[k + 3] = 1; bytes[k + 2] = -2; s += bytes[m]; bytes[k + 1] = 3; bytes[k] = $k; }",
    "x += bytes[n] & 255 | (bytes[n + 1] & 255) << 8 | bytes[n + 2] << 16;",
];

#[rustfmt::skip]
pub const ASSIGNMENTS: Phrases = &[
    "x = $i;", "y $a= $i;", "x $b= $i;", "p = $l;", "p $a= $l;", "f = $f;", "d = $d;", "x $a= $d;",
    "s = s * 31 + $i;", "s = s * 31 + $l;", "s += bits($d);", "s += bits($f);", "s += bits($c);",
    "o.x $a= $i;", "o.y = $l;", "shared.x = $i;", "$A[$X] = ($T) $i;",
    "{ int t# = x; x = y; y = t#; }",
];

pub const LOOPS: Phrases = &["$L", "$L", "$F", "$F", "$R"];

pub const BRANCHES: Phrases = &[
    "if ($c) { $B } else { $B }",
    "if ($r) { $B }",
    "{ boolean t# = $c; if (t#) { $S } $S if (t#) { $S } else { $S } }",
    "switch ($i & 7) { case 0: $S case 1: $S break; case 2: case 3: $B break;
        case 5: $J default: $S }",
    "switch (r - 1) { case -1: $S break; case 0: $S case 1: $S break; case 2: case 4: $B }",
    "switch ($i) { case Integer.MIN_VALUE: $S case -129: $S break;
        case 1: case 7: case 64: $S break;
        case 65535: $S case Integer.MAX_VALUE: $S break; default: $S }",
    "x += switch ($i) { case Integer.MAX_VALUE - 2 -> $i; case Integer.MAX_VALUE - 1 -> 4;
        case Integer.MAX_VALUE -> $i; default -> $i; };",
    "y = switch ($i % 5) { case -2 -> 9; case 0 -> 3; case 1 -> $i; case 2, 3 -> -1;
        default -> y; };",
    "switch (COLORS[$i & 3]) { case RED: $S case BLUE: $S break; default: $S }",
    "switch (WORDS[(r + (x & 1)) & 3]) { case \"Aa\": $S break; case \"BB\": $S default: $S }",
];

/// Statements that throw, though seldom.
pub const THROWS: Phrases = &[
    "if ($r) throw new Failure($o);",
    "if ($r || x % 16 == 0) throw new Failure(o);",
    "x = check($i, $r);",
    "y += $i $q ($r ? 0 : $k);",
    "p $q= r - 1;",
    "x += ($r ? null : o).x;",
    "s += bits($A[$r ? $i : m]);",
    "x += ((Square) THINGS[r]).size;",
    "s += new int[m - r].length;",
    "x = Math.addExact(x, $i);",
    "p = Math.multiplyExact(p, $r ? $l : 1);",
    "{ Object[] t# = $r ? new Oval[1] : new Shape[1]; t#[0] = BASES[x & 1]; }",
    "$o.divide(r - 2);",
];

pub const EXCEPTIONS: Phrases = &[
    "try { $S $t $B } catch ($C e#) { s += bits(e#); $S }",
    "try { $B $t } finally { shared.y += x; $S }",
    "try { $t $S $J $t } catch ($C e#) { $S $w throw e#; } finally { $S }",
    "try { try { $t $B } finally { $S $t } } catch ($C e#) { s += bits(e#); }",
    "try { $G } catch ($C e#) { s += bits(e#); $S }",
    "try { $t $S } finally { $J }",
    "try (Resource t# = new Resource($o, $r)) { $B $t }
        catch ($C e#) { s += bits(e#) + e#.getSuppressed().length; }",
];

pub const LOCKS: Phrases = &[
    "synchronized ($o) { $B }",
    "synchronized (new Object()) { $B $t }",
    "{ Point t# = $o; synchronized (t#) { t#.x++; $B $w s += bits(Thread.holdsLock(t#)); }
        $w s += bits(Thread.holdsLock(t#)); s += t#.x; }",
    "{ Point t# = $o; synchronized (t#) { synchronized ($o) { $S $w escaped = t#; $J }
        s += bits(escaped != null && Thread.holdsLock(escaped)); } }",
    "{ Point t# = $o; synchronized (t#) { synchronized (t#) { $S } $w note(t#); $S }
        $w note(t#); }",
    "{ Point t# = $o; synchronized (t#) { $S } $w note(t#); synchronized (t#) { t#.y++; $S }
        synchronized (t#) { s += bits(t#); } }",
    "{ Point t# = $o; try { synchronized (t#) { $S $t t#.x--; } } catch ($C e#) { note(t#); } }",
    "{ Point t# = $o; synchronized (t#) { $w t#.notify(); t# = $o; $S } $w t#.notify(); }",
    "synchronized (o) { $G }",
    "synchronized ($r ? null : o) { $S }",
    "x += $o.take($o) + $o.leak($r).add($i);",
    "s += new StringBuffer().append(x).append('c').length();",
];

pub const OBJECTS: Phrases = &[
    "o = $o;",
    "if ($c) o = new Point($i, $l); else { o.x++; $S }",
    "{ Point t# = $o; $B $w escaped = t#; t#.x += $i; s += bits(t#) + bits(t# == o); }",
    "{ Point t# = new Point($i, p), u# = $c ? t# : $o; u#.x++; $S s += bits(t#) - bits(u#); }",
    "{ Point t# = new Point(x, 1); t#.next = $o; t#.next.next = t#; $S $w escaped = t#.next;
        s += bits(t#.next.next); t#.next.y++; }",
    "{ Point t# = o, u# = $o; for (int i# = 0; i# < m; i#++) { Point v# = t#; t# = u#;
        u# = $c ? v# : new Point(v#.x + i#, t#.y); $S } s += bits(t#) - bits(u#); }",
    "{ Point t# = null; if ($c) t# = $o; $B if (t# != null) s += bits(t#); }",
    "{ Point[] t# = { $o, $o }; t#[x & 1].x++; $S $w escaped = t#[1]; s += bits(t#[0]); }",
    "{ Pair t# = new Pair($i, $l); $B if ($c) t# = new Pair(y, t#.first()); s += t#.second(); }",
    "{ Span t# = new Span(new Pair(x, p), $d); $S s += t#.pair().first() + bits(t#.weight());
        $w s += bits(t#.pair() == new Span(t#.pair(), d).pair()); }",
];

pub const BOXES: Phrases = &[
    "{ int v# = $i; Integer t# = v#, u# = v#; $S s += bits(t# == u#) + t#; }",
    "{ long v# = $l; Long t# = v#, u# = $c ? t# : Long.valueOf(v#); $S s += bits(t# == u#) + u#; }",
    "{ Integer t# = 126 + m, u# = t#; $B $w s += bits(t# == u#) * 3;
        s += bits(t# == (Integer) 127); }",
    "{ Long t# = -127L - m; $S $w s += bits(t# == Long.valueOf(-127L - m)); s += t#; }",
    "{ Integer t# = x, u# = t#; for (int i# = 0; i# < $N; i#++) { if ($c) t# += k; }
        s += bits(t# == u#) + t#; }",
    "{ Integer t# = $r ? null : Integer.valueOf($i); $S x += t#; }",
    "{ Object t# = $c ? (Object) $i : (Object) $l; $S s += t#.hashCode() + bits(t#.equals(x)); }",
    "{ Double t# = $d, u# = d; Character v# = (char) $i; $S s += bits(t#.equals(u#)) + v#; }",
];

pub const CALLS: Phrases = &[
    "$G",
    "x += $H.area($i);",
    "{ Shape t# = $H; $S y += t#.area(x) + t#.sides(); }",
    "y += BASES[$i & 3].scale($i);",
    "{ Object t# = THINGS[$c ? r : $i & 7]; if (t# instanceof $Y) { $S }
        s += bits(t# instanceof $Y); }",
    "{ Object t# = $H; if (t# instanceof Base u#) x += u#.scale(y); else { $S } }",
    "{ Object t# = THINGS[r]; try { s += bits(($Y) t# == null); }
        catch (ClassCastException e#) { $S } }",
    "{ int v# = $i; Point t# = $o; x = apply(w# -> t#.x += w# $a v#, $i); s += t#.x; }",
    "{ int v# = $i; Shape t# = $c ? w# -> w# $b v# : $o::add; $B y += t#.area($i); }",
];

/// What statements are about. Arrays come up most, as they have the most ways to go wrong.
pub const THEMES: &[Phrases] = &[
    ARRAYS,
    ARRAYS,
    ARRAYS,
    COPIES,
    ASSIGNMENTS,
    LOOPS,
    LOOPS,
    BRANCHES,
    EXCEPTIONS,
    LOCKS,
    OBJECTS,
    BOXES,
    CALLS,
];
