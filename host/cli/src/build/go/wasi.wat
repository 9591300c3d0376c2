;; The WASI that a Go policy is linked with. It keeps all its state in the module, so the host can reset it with the rest.
;; A function that is missing here returns ENOSYS.
(module
  (import "go" "_initialize" (func $initialize))
  (import "go" "stile:describe" (func $describe (result i32)))
  (import "go" "stile:configure" (func $configure (param i32) (result i32)))
  (import "go" "[method]review.log" (func $log (param i32 i32 i32)))
  (import "go" "memory" (memory 0))

  (global $is_started (mut i32) (i32.const 0))
  (global $is_dying (mut i32) (i32.const 0))
  ;; Zero until a hook runs. It is then the address of `system` in the SDK's system.go:
  ;; 0 the key, 32 a block of random bytes, 96 the length of what was printed, 100 up to 4096 bytes of that.
  (global $system (mut i32) (i32.const 0))
  (global $review (mut i32) (i32.const 0))
  (global $blocks (mut i32) (i32.const 0))
  ;; In nanoseconds. Go takes a monotonic time of zero for an error.
  (global $monotonic (mut i64) (i64.const 1000000000))
  (global $wall_offset (mut i64) (i64.const 0))

  (func $start
    (if (i32.eqz (global.get $is_started))
      (then (global.set $is_started (i32.const 1)) (call $initialize))))

  (func (export "stile:policy/describe@1.0.0#describe") (result i32)
    (call $start)
    (call $describe))

  (func (export "stile:policy/configure@1.0.0#configure") (param $setup i32) (result i32)
    (call $start)
    (call $configure (local.get $setup)))

  (func (export "begin") (param $system i32) (param $review i32) (param $now i64)
    (global.set $system (local.get $system))
    (global.set $review (local.get $review))
    (global.set $wall_offset (i64.sub (local.get $now) (global.get $monotonic))))

  (func (export "args_sizes_get") (export "environ_sizes_get") (param $count i32) (param $bytes i32) (result i32)
    (i32.store (local.get $count) (i32.const 0))
    (i32.store (local.get $bytes) (i32.const 0))
    (i32.const 0))

  ;; EBADF: there is no folder.
  (func (export "fd_prestat_get") (param i32 i32) (result i32) (i32.const 8))

  (func (export "sched_yield") (result i32) (i32.const 0))

  ;; Each reading takes a microsecond, so that a loop which waits for the clock ends.
  (func (export "clock_time_get") (param $clock i32) (param i64) (param $out i32) (result i32)
    (global.set $monotonic (i64.add (global.get $monotonic) (i64.const 1000)))
    (i64.store (local.get $out)
      (i64.add (global.get $monotonic) (select (i64.const 0) (global.get $wall_offset) (local.get $clock))))
    (i32.const 0))

  ;; There is nothing to wait for, so the clock jumps ahead. Go puts its timeout first.
  (func (export "poll_oneoff") (param $first i32) (param i32 i32) (param $events i32) (result i32)
    (if (i32.eqz (i32.load8_u offset=8 (local.get $first)))
      (then (global.set $monotonic (i64.add (global.get $monotonic) (i64.load offset=24 (local.get $first))))))
    (i32.store (local.get $events) (i32.const 0))
    (i32.const 0))

  (func $print (param $text i32) (param $length i32) (local $used i32) (local $room i32)
    (if (i32.eqz (global.get $system)) (then (return)))
    (local.set $used (i32.load offset=96 (global.get $system)))
    (local.set $room (i32.sub (i32.const 4096) (local.get $used)))
    (if (i32.gt_u (local.get $length) (local.get $room)) (then (local.set $length (local.get $room))))
    (memory.copy
      (i32.add (i32.add (global.get $system) (i32.const 100)) (local.get $used)) (local.get $text) (local.get $length))
    (i32.store offset=96 (global.get $system) (i32.add (local.get $used) (local.get $length))))

  ;; The SDK logs what was printed when a hook returns, which this one will not.
  (func $log_last_words (local $text i32) (local $at i32) (local $length i32)
    (if (i32.or (i32.eqz (global.get $system)) (global.get $is_dying)) (then (return)))
    (global.set $is_dying (i32.const 1))
    (local.set $at (local.tee $text (i32.add (global.get $system) (i32.const 100))))
    (local.set $length (i32.load offset=96 (global.get $system)))
    ;; The host takes only valid UTF-8, and ASCII is.
    (loop $next
      (if (i32.gt_u (i32.load8_u (local.get $at)) (i32.const 127)) (then (i32.store8 (local.get $at) (i32.const 63))))
      (local.set $at (i32.add (local.get $at) (i32.const 1)))
      (br_if $next (i32.lt_u (local.get $at) (i32.add (local.get $text) (local.get $length)))))
    (call $log (global.get $review) (local.get $text) (local.get $length))
    (i32.store offset=96 (global.get $system) (i32.const 0)))

  ;; Whether this is "goroutine " or "\nruntime stack:\n", which the runtime writes alone.
  (func $starts_traceback (param $text i32) (param $length i32) (result i32)
    (if (i32.eq (local.get $length) (i32.const 10))
      (then (return (i64.eq (i64.load (local.get $text)) (i64.const 0x6e6974756f726f67)))))
    (if (i32.eq (local.get $length) (i32.const 16))
      (then (return (i64.eq (i64.load (local.get $text)) (i64.const 0x656d69746e75720a)))))
    (i32.const 0))

  ;; Only stdout and stderr can be open. Go writes one piece at a time.
  (func (export "fd_write") (param i32) (param $piece i32) (param i32) (param $written i32) (result i32)
    (local $text i32) (local $length i32)
    (local.set $text (i32.load (local.get $piece)))
    (local.set $length (i32.load offset=4 (local.get $piece)))
    ;; After a fatal error the runtime prints a traceback and traps. The host quotes the end of the log, and that
    ;; should be the error.
    (if (call $starts_traceback (local.get $text) (local.get $length)) (then (call $log_last_words)))
    (call $print (local.get $text) (local.get $length))
    (i32.store (local.get $written) (local.get $length))
    (i32.const 0))

  (func (export "proc_exit") (param i32)
    (call $log_last_words)
    (unreachable))

  ;; Random bytes are ChaCha20 (RFC 8439) under the evaluation's key, with a nonce of zero.

  ;; Half a quarter round, on the words at these offsets into the block.
  (func $mix (param $a i32) (param $b i32) (param $c i32) (param $d i32) (param $first i32) (param $second i32)
    (local $word i32)
    (i32.store offset=32 (local.get $a)
      (local.tee $word (i32.add (i32.load offset=32 (local.get $a)) (i32.load offset=32 (local.get $b)))))
    (i32.store offset=32 (local.get $d)
      (local.tee $word (i32.rotl (i32.xor (i32.load offset=32 (local.get $d)) (local.get $word)) (local.get $first))))
    (i32.store offset=32 (local.get $c) (local.tee $word (i32.add (i32.load offset=32 (local.get $c)) (local.get $word))))
    (i32.store offset=32 (local.get $b)
      (i32.rotl (i32.xor (i32.load offset=32 (local.get $b)) (local.get $word)) (local.get $second))))

  ;; The address of a word of the block, less 32. Columns wrap around.
  (func $word (param $row i32) (param $column i32) (result i32)
    (i32.add (global.get $system)
      (i32.add (i32.shl (local.get $row) (i32.const 4)) (i32.shl (i32.and (local.get $column) (i32.const 3)) (i32.const 2)))))

  ;; With a slant of 0 it takes the columns, and with 1 the diagonals.
  (func $round (param $slant i32) (local $column i32) (local $a i32) (local $b i32) (local $c i32) (local $d i32)
    (loop $next
      (local.set $a (call $word (i32.const 0) (local.get $column)))
      (local.set $b (call $word (i32.const 1) (i32.add (local.get $column) (local.get $slant))))
      (local.set $c (call $word (i32.const 2) (i32.add (local.get $column) (i32.mul (local.get $slant) (i32.const 2)))))
      (local.set $d (call $word (i32.const 3) (i32.add (local.get $column) (i32.mul (local.get $slant) (i32.const 3)))))
      (call $mix (local.get $a) (local.get $b) (local.get $c) (local.get $d) (i32.const 16) (i32.const 12))
      (call $mix (local.get $a) (local.get $b) (local.get $c) (local.get $d) (i32.const 8) (i32.const 7))
      (br_if $next (i32.lt_u (local.tee $column (i32.add (local.get $column) (i32.const 1))) (i32.const 4)))))

  (func $add (param $offset i32) (param $value i32)
    (local.set $offset (i32.add (global.get $system) (local.get $offset)))
    (i32.store offset=32 (local.get $offset) (i32.add (i32.load offset=32 (local.get $offset)) (local.get $value))))

  ;; Adds the constants, the key and the counter to the block.
  (func $add_input (local $at i32)
    (call $add (i32.const 0) (i32.const 0x61707865))
    (call $add (i32.const 4) (i32.const 0x3320646e))
    (call $add (i32.const 8) (i32.const 0x79622d32))
    (call $add (i32.const 12) (i32.const 0x6b206574))
    (loop $next
      (call $add (i32.add (local.get $at) (i32.const 16)) (i32.load (i32.add (global.get $system) (local.get $at))))
      (br_if $next (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 4))) (i32.const 32))))
    (call $add (i32.const 48) (global.get $blocks)))

  (func $next_block (local $round i32)
    (memory.fill (i32.add (global.get $system) (i32.const 32)) (i32.const 0) (i32.const 64))
    (call $add_input)
    (loop $next
      (call $round (i32.and (local.get $round) (i32.const 1)))
      (br_if $next (i32.lt_u (local.tee $round (i32.add (local.get $round) (i32.const 1))) (i32.const 20))))
    (call $add_input)
    (global.set $blocks (i32.add (global.get $blocks) (i32.const 1))))

  ;; Before a hook there is no key. Go's runtime makes do with the clock, and crypto/rand fails as it should.
  (func (export "random_get") (param $out i32) (param $left i32) (result i32) (local $length i32)
    (if (i32.eqz (global.get $system)) (then (return (i32.const 52))))
    (loop $next
      (call $next_block)
      (local.set $length (select (local.get $left) (i32.const 64) (i32.lt_u (local.get $left) (i32.const 64))))
      (memory.copy (local.get $out) (i32.add (global.get $system) (i32.const 32)) (local.get $length))
      (local.set $out (i32.add (local.get $out) (local.get $length)))
      (br_if $next (local.tee $left (i32.sub (local.get $left) (local.get $length)))))
    (i32.const 0)))
