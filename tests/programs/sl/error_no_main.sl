// Functions are registered, but there is nothing to call.
function helper() { println("not reached"); }
