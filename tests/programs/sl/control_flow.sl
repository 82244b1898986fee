// Break and continue leave the innermost loop only. Return leaves them all.
function search(limit, wanted) {
  visited = 0;
  row = 0;
  while (row < limit) {
    row = row + 1;
    if (row == 2) { continue; }
    column = 0;
    while (0 == 0) {
      column = column + 1;
      if (column > row) { break; } else { debugger; }
      if (column == 3) { continue; }
      visited = visited + 1;
      if (row * column == wanted) { return row + "x" + column + " after " + visited; }
    }
  }
  if (visited == 0) { return; }
  return visited;
}
function main() {
  i = 0;
  while (i < 40) {
    search(5, 100);
    i = i + 1;
  }
  println(search(5, 100));
  println(search(5, 8));
  println(search(0, 8));
}
