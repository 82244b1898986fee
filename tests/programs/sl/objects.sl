// One read site meets several shapes, and a field changes its type.
function make(kind, value) {
  o = new();
  if (kind == 1) { o.a = 0; }
  if (kind == 2) { o.b = 0; o.a = 0; }
  if (kind > 2) { o["field" + kind] = 0; }
  o.value = value;
  return o;
}
function read(o) { return o.value; }
function write(o, key, value) { return o[key] = value; }
function nil() { }
function main() {
  sum = 0;
  i = 0;
  while (i < 80) {
    sum = sum + read(make(i / 10, i)) + write(new(), "value", 1);
    i = i + 1;
  }
  println(sum);
  o = make(0, 1);
  write(o, "value", "text");
  println(read(o));
  write(o, "value", 99999999999999999999);
  println(read(o));
  write(o, 1, "number");
  write(o, 1 < 2, "boolean");
  write(o, nil(), "null");
  write(o, nil, "function");
  write(o, o, "object");
  println(o["1"] + " " + o.true + " " + o.NULL + " " + o.nil + " " + o["[foreign object]"]);
}
