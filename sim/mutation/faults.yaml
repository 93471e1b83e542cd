# By file and name: some source that occurs once, and what to put in its place.
hw/pe/array.py:
  sign from the wrong bit: ["broadcast(m, value[-1],", "broadcast(m, value[-2],"]
hw/pe/results.py:
  sums survive a reset: ["finished | ResetSignal()", "finished"]
hw/pe/rescale.py:
  one overflow bit is missed: ["total[FRACTION_BITS + 8 : -1]", "total[FRACTION_BITS + 9 : -1]"]
  wide codes round down: ["1 << FRACTION_BITS - 9", "1 << FRACTION_BITS - 10"]
  a pause loses a factor: ["(self.tag.half | ~self.tag.valid)", "self.tag.half"]
  an average takes an idle cycle's sum: ["tags[4].valid & (read_slot == write_slot)", "read_slot == write_slot"]
hw/pe/pool.py:
  an idle cycle is forwarded: ["valid & (slot == self.slot)", "slot == self.slot"]
  resumed windows start afresh: ["(position.any() | resume)", "position.any()"]
hw/pe/table.py:
  void pixels count: ["Mux(voids[channel], 0,", "Mux(0, 0,"]
  a slot is used a cycle early: ["register(m, self.slot)", "self.slot"]
hw/pe/weights.py:
  a diagonal fills one column wrongly: ["value if column == row else", "value if column in (row, 0) else"]
hw/winograd/gain.py:
  large sums wrap: ["sign & ~top.all(), ~sign & top.any()", "sign & ~top.all(), 0"]
  the top bit of a quotient is wrong: ["(-3, 6, 12, 24)", "(-3, 6, 12)"]
hw/winograd/transpose.py:
  a stride outlives its algorithm: ["self.algorithm != register(m, self.algorithm)", "0"]
hw/winograd/tile.py:
  lines come too close: ["lambda a: sizes[a][1] - 1", "lambda a: max(sizes[a][1] - 2, 0)"]
hw/winograd/rows.py:
  a line's d1 is not copied: ["line.keep(_LAST, source=each) for each in (line.keep(1), middle)", "line.keep(_LAST, source=each) if each is middle else each for each in (line.keep(1), middle)"]
hw/winograd/output_pass.py:
  a near pair leaks into the next line: ["pair.advance & ~pair.last", "pair.advance"]
  F(2x2,3x3) has results of a far pair: ["far & has_far | ends", "far | ends"]
hw/winograd/output.py:
  the last pixel is read too late: ["far | delay(m, far, 3)", "far"]
hw/conv/drain.py:
  a line starts before it is whole: ["entry.first & (unread <= final_entry)", "(unread == 0)"]
hw/conv/multiply.py:
  an entry is claimed for each sum: ["self.busy & ends_sum & ~shared", "self.busy & ends_sum"]
hw/conv/patches.py:
  the right border is a pixel late: ["x < job.input_width", "x <= job.input_width"]
  the patch ring overflows: [" & (self.room | ~turn.opens_bundle)", ""]
hw/conv/items.py:
  a short last turn is never issued: [", cut=lane.last)", ")"]
hw/conv/bias.py:
  biases do not wait for partial sums: ["ready.eq(~suspends)", "ready.eq(1)"]
hw/conv/pooling.py:
  plain layers spoil kept maxima: ["pooled & (job.pool_y_halve | job.pool_y_overlap)", "pooled"]
hw/conv/cursor.py:
  averages restart in every first lane: ["bundle.first & lane.first", "lane.first"]
hw/scratchpad/banks.py:
  a bank's second piece begins late: ["n // config.array.banks", "n // (config.array.banks + 1)"]
hw/scratchpad/memory.py:
  the third writer yields only to the second: ["self.writes[:index]", "self.writes[:index][-1:]"]
hw/scratchpad/reads.py:
  equal addresses conflict: [" & (here != there)", ""]
  a port that was served loses its word: ["delay(m, ~holds", "delay(m, holds | 1"]
hw/depthwise/array.py:
  the most negative digit is halved: ["~once, ~twice, ~once]", "~once, ~once, ~once]"]
hw/depthwise/window.py:
  an idle cycle moves the window: ['private_register(m, self.valid, name="valid")', "1"]
hw/depthwise/multiply.py:
  the result ring overflows: ["reader.room.eq(~claimed[-1])", "reader.room.eq(1)"]
hw/depthwise/output.py:
  the queue of words overflows: ["room.eq(~ahead[-1])", "room.eq(1)"]
  a descriptor ends a word early: ["(ahead == 1)", "(ahead <= 2)"]
hw/dma/tables.py:
  the largest difference is taken as negative: ["half >= DIFFERENCES.stop", "half >= DIFFERENCES[-1]"]
hw/dma/weights.py:
  depthwise constants reach the array too: ["writes.valid & ~beside", "writes.valid"]
hw/dma/load.py:
  padding ends a byte late: ["left[:word_bits] > index", "left[:word_bits] >= index"]
  a load ends before its last word: [" & (ahead == 1)", ""]
hw/dma/reader.py:
  SLVERR is not an error: ["failed | bus.rvalid & bus.rresp[1]", "failed | bus.rvalid & bus.rresp.all()"]
hw/dma/writer.py:
  a halted burst writes stale data: ["(~state.halt).replicate(len(bus.wstrb))", "-1"]
hw/dma/bursts.py:
  the window is a beat too long: ["final_beat.as_value() <", "final_beat.as_value() <="]
hw/ctrl/dispatch.py:
  any algorithm is legal: ['"algorithm" in dict(layout)', "False"]
hw/ctrl/supervisor.py:
  the bus is not drained: ["settled & engines.quiet", "settled"]
hw/ctrl/counters.py:
  counts carry over between runs: ["Mux(overwrite, 0, stored[counter])", "stored[counter]"]
  one of two commits at once is lost: [" | waits & array.valid", ""]
hw/ctrl/registers.py:
  write strobes are ignored: [" & strobe & ", " & "]
  a start during a run is obeyed: ["commands(Control.START) & ~supervisor.busy", "commands(Control.START)"]
  a run follows a failed one: [" & ~supervisor.causes.as_value().any()", ""]
  an abort can miss a queued run: ["any() & ~aborts", "any()"]
  the cycle count is short: ["Mux(start, 2, cycles", "Mux(start, 0, cycles"]

sw/schedule/emission/footprints.py:
  writes do not wait for readers: [" or self.writes & other.reads", ""]
  a store overtakes a load of its rows: ["Kind.STORE in (self.kind, other.kind)", "other.kind is Kind.STORE"]
  an average is interrupted by another: ["return self.stateful and other.stateful", "return False"]
sw/schedule/emission/table.py:
  constants are overwritten while in use: ["self._pending_others if constants & each.footprint.constants", "self._pending_others if False"]
sw/schedule/emission/transfers.py:
  a halo counts as stored for other columns: ["before.region[1:] == buffer.region[1:] and ", ""]
sw/schedule/search/tiler.py:
  a side output has gaps: ["for tensor in self.outputs[:-1]", "for tensor in self.outputs[:0]"]
sw/schedule/emission/buffers.py:
  the last row of a transfer is untracked: ["(transfer.rows - 1) * transfer.stride + transfer.length", "transfer.length"]
  an image has no left border: ["valid_start = max(-start, 0)", "valid_start = 0"]
  an image's rows are never skipped: ["rows.step * pitch", "pitch"]
sw/schedule/allocation.py:
  overwritten weights count as present: ["self._next > start + self.size else", "self._next > start + self.size + 8 else"]
  biases cross the end of their ring: ["+ length > self.size:", "+ length > self.size + 2:"]
sw/schedule/emission/constant_loader.py:
  a second table is never loaded: ["(load.offset,),", "(load.tables,),"]
sw/schedule/emission/emitter.py:
  a moved target is not made again: [" or target in moved", ""]
  nothing waits for the tables: ["constants |= slots", "pass"]
sw/schedule/emission/convolution.py:
  an average restarts in each band: ["any(span.start for span", "all(span.start for span"]
sw/schedule/emission/pieces.py:
  a pooling row overflows its memory: ["pool_words // len(chunk.blocks)", "pool_words"]
  maxima resume for other columns: ["(operation, chunk.blocks, piece.outputs[1])", "(operation, chunk.blocks)"]
  maxima resume for other blocks: ["(operation, chunk.blocks, piece.outputs[1])", "(operation, piece.outputs[1])"]
sw/schedule/lowering/layers.py:
  Winograd takes sums a bit too wide: ["1 << RESCALE_INPUT_BITS - 1", "1 << RESCALE_INPUT_BITS"]
sw/schedule/lowering/operations.py:
  padded layers skip rows: [" and not self.padded", ""]
  a block without weights reads nothing: ["np.where(firsts > lasts,", "np.where(False,"]
sw/schedule/emission/constants.py:
  only the first part's excess is removed: ["for matrices in weights)", "for matrices in weights[:1])"]
sw/schedule/search/plans.py:
  weights end on half a pair of beats: ["matrices += bool(", "matrices += 0 * bool("]
  partial sums overrun the biases: ["return partial_sums // (blocks * self.algorithm.tile**2)", "return partial_sums // (blocks * self.algorithm.tile**2) + 1"]
sw/schedule/emission/data_layout.py:
  a tensor is given up a segment early: ["index) <= index:", "index) <= index + 1:"]
sw/schedule/search/fusion.py:
  a live input is overwritten in place: ["source not in lasting and ", ""]
sw/schedule/lowering/taps.py:
  tiles take any stride: ["return in_reach and ", "return "]
sw/schedule/search/cuts.py:
  a tensor serves only its first reader: ["if source in needs:", "if False:"]
