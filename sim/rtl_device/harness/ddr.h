// The DDR model that every speed figure rests on. docs/simulation.md states its rules.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <random>
#include <vector>

#include "axi.h"
#include "memory.h"

// Mirrored by `DdrModel` in sim/rtl_device/ddr.py.
struct DdrParameters {
    uint64_t bytes_per_second;
    uint64_t clock_hz;
    uint64_t latency_cycles;
    uint64_t port_bytes_per_cycle;
    uint64_t port_bursts;
    uint64_t burst_beats;
    uint64_t stall_percent;
    uint64_t seed;
};

// Earns `rate` in each cycle and pays `cost` for each beat. Idle time cannot be saved up.
class Bandwidth {
public:
    Bandwidth(uint64_t rate, uint64_t cost) : rate_(rate), cost_(cost) {}
    void earn() { credit_ = std::min(credit_, cost_ - 1) + rate_; }
    bool has_beat() const { return credit_ >= cost_; }
    void pay() { credit_ -= cost_; }

private:
    uint64_t rate_, cost_, credit_ = 0;
};

// One port of the processing system. Its reads and writes share both limits.
struct Port {
    Bandwidth bandwidth;
    uint64_t free_bursts;
};

// The responses to one master: one for each read beat or write burst. One may be made an error.
class Responses {
public:
    static constexpr uint8_t kOkay = 0;

    void refuse(uint64_t after, uint8_t error) {
        refused_ = given + after;
        error_ = error;
    }
    uint8_t next() const { return given == refused_ ? error_ : kOkay; }

    uint64_t given = 0;

private:
    uint64_t refused_ = 0;
    uint8_t error_ = kOkay;
};

// Serves one AXI master. In each cycle it may be granted an address, a beat, or both.
class Channel {
public:
    Channel(const AddressPins& pins, Port& port, Memory& memory, const DdrParameters& parameters)
        : port(port), memory_(memory), latency_(parameters.latency_cycles),
          address_(pins, parameters.burst_beats) {}
    virtual ~Channel() = default;

    bool wants_address() const { return address_.valid(); }
    void grant_address() { address_.set_ready(true); }
    virtual bool wants_beat(uint64_t now) const = 0;
    virtual void grant_beat() = 0;
    // Withdraws the last cycle's grants.
    virtual void begin_cycle(uint64_t now) = 0;
    // Takes the handshakes of the coming clock edge, and returns the bytes that moved.
    virtual uint64_t sample(uint64_t now) = 0;

    Port& port;
    Responses responses;

protected:
    struct Transfer {
        Burst burst;
        uint8_t* memory;
        std::vector<uint8_t> bytes;
        std::vector<Strobes> strobes;
        uint64_t due = 0;
        unsigned beats_done = 0;
    };

    // Adds the burst that the address channel hands over in this cycle, if there is one.
    Transfer* accept(std::deque<Transfer>& transfers) {
        const auto burst = address_.sample();
        if (!burst) return nullptr;
        uint8_t* const memory = memory_.find(burst->address, burst->bytes());
        if (!memory) address_.fail(*burst, "is outside every buffer");
        --port.free_bursts;
        return &transfers.emplace_back(Transfer{*burst, memory, {}, {}});
    }

    Memory& memory_;
    const uint64_t latency_;
    AddressChannel address_;
};

// A read sees memory as it was when its address was taken, and a write lands only with its
// response. So a core that does not wait for the response reads stale data, as it might on a board.
class ReadChannel final : public Channel {
public:
    ReadChannel(const ReadPins& pins, Port& port, Memory& memory, const DdrParameters& parameters)
        : Channel(pins.address, port, memory, parameters), pins_(pins) {}

    bool wants_beat(uint64_t now) const override {
        return !offering_ && !reads_.empty() && reads_.front().due <= now;
    }

    void grant_beat() override {
        Transfer& read = reads_.front();
        uint8_t* const beat = &read.bytes[read.beats_done * kBeatBytes];
        pins_.response = responses.next();
        if (pins_.response != Responses::kOkay) {
            std::transform(beat, beat + kBeatBytes, beat, std::bit_not<uint8_t>());
        }
        std::memcpy(&pins_.data, beat, kBeatBytes);
        pins_.id = read.burst.id;
        pins_.last = read.beats_done + 1 == read.burst.beats;
        pins_.valid = offering_ = true;
    }

    void begin_cycle(uint64_t) override {
        address_.set_ready(false);
        pins_.valid = offering_;
    }

    uint64_t sample(uint64_t now) override {
        if (Transfer* const read = accept(reads_)) {
            read->bytes.assign(read->memory, read->memory + read->burst.bytes());
            read->due = now + latency_;
        }
        if (!offering_ || !pins_.ready) return 0;
        offering_ = false;
        ++responses.given;
        if (++reads_.front().beats_done == reads_.front().burst.beats) {
            reads_.pop_front();
            ++port.free_bursts;
        }
        return kBeatBytes;
    }

private:
    ReadPins pins_;
    std::deque<Transfer> reads_;
    bool offering_ = false;
};

class WriteChannel final : public Channel {
public:
    WriteChannel(const WritePins& pins, Port& port, Memory& memory, const DdrParameters& parameters)
        : Channel(pins.address, port, memory, parameters), pins_(pins),
          offer_(pins.address.name + " data") {}

    bool is_idle() const { return filling_.empty() && landing_.empty(); }
    bool wants_beat(uint64_t) const override { return pins_.valid && !filling_.empty(); }
    void grant_beat() override { pins_.ready = true; }

    void begin_cycle(uint64_t now) override {
        address_.set_ready(false);
        pins_.ready = false;
        pins_.response_valid = !landing_.empty() && landing_.front().due <= now;
        if (pins_.response_valid) pins_.response_id = landing_.front().burst.id;
        pins_.response = responses.next();
    }

    uint64_t sample(uint64_t now) override {
        accept(filling_);
        if (pins_.response_valid && pins_.response_ready) land();
        Beat beat;
        std::memcpy(beat.data(), &pins_.data, kBeatBytes);
        if (!offer_.transfers(pins_.valid, pins_.ready, {beat, pins_.strobes, pins_.last})) return 0;

        Transfer& write = filling_.front();
        write.bytes.insert(write.bytes.end(), beat.begin(), beat.end());
        write.strobes.push_back(pins_.strobes);
        const bool last = ++write.beats_done == write.burst.beats;
        if (last != pins_.last) address_.fail(write.burst, "has WLAST on the wrong beat");
        if (last) {
            write.due = now + latency_;
            landing_.push_back(std::move(write));
            filling_.pop_front();
        }
        return kBeatBytes;
    }

private:
    using Beat = std::array<uint8_t, kBeatBytes>;

    void land() {
        const Transfer& write = landing_.front();
        const size_t landed = pins_.response == Responses::kOkay ? write.bytes.size() : 0;
        for (size_t i = 0; i < landed; ++i) {
            if (write.strobes[i / kBeatBytes] >> i % kBeatBytes & 1) write.memory[i] = write.bytes[i];
        }
        landing_.pop_front();
        ++responses.given;
        ++port.free_bursts;
    }

    WritePins pins_;
    Offer<std::tuple<Beat, Strobes, uint8_t>> offer_;
    std::deque<Transfer> filling_, landing_;
};

class Ddr {
public:
    Ddr(Vtop& core, const DdrParameters& p)
        : stall_percent_(p.stall_percent), random_(p.seed),
          total_(p.bytes_per_second, kBeatBytes * p.clock_hz),
          ports_{port_with(p), port_with(p), port_with(p), port_with(p)},
          table_(READ_PINS(core, table), ports_[0], memory, p),
          even_(READ_PINS(core, even), ports_[1], memory, p),
          odd_(READ_PINS(core, odd), ports_[3], memory, p),
          load_(READ_PINS(core, load), ports_[2], memory, p),
          store_(WRITE_PINS(core, store), ports_[0], memory, p) {}

    // The core may give up on writes that a stopped bus has held back, but must await all others.
    bool must_await_writes() const { return !store_.is_idle() && !writes_held_back_; }

    // `master` counts in the order of `Master` in sim/rtl_device/ddr.py.
    Responses& responses(size_t master) { return channels_.at(master)->responses; }
    void stop_until(uint64_t cycle) { resumption_ = cycle; }

    // Sets the core's inputs for the clock edge numbered `now`.
    void drive(uint64_t now) {
        total_.earn();
        for (Port& port : ports_) port.bandwidth.earn();

        // Time stands still for a stopped bus, so no further response falls due.
        const bool stopped = now < resumption_;
        if (!stopped) last_moving_ = now;
        for (Channel* channel : channels_) channel->begin_cycle(last_moving_);
        const bool writing = store_.wants_address() || !store_.is_idle();
        writes_held_back_ = writing && (stopped || writes_held_back_);
        if (stopped) return;

        std::array<uint64_t, kPorts> promised{};
        take_turns(next_address_, [&](Channel& channel) {
            uint64_t& taken = promised[&channel.port - ports_.data()];
            if (!channel.wants_address() || taken == channel.port.free_bursts) return false;
            ++taken;
            channel.grant_address();
            return true;
        });
        take_turns(next_beat_, [&](Channel& channel) {
            Bandwidth& port = channel.port.bandwidth;
            if (!channel.wants_beat(now) || !total_.has_beat() || !port.has_beat()) return false;
            total_.pay();
            port.pay();
            channel.grant_beat();
            return true;
        });
    }

    void sample(uint64_t now) {
        for (Channel* channel : channels_) bytes_moved += channel->sample(now);
    }

    Memory memory;
    uint64_t bytes_moved = 0;

private:
    static constexpr size_t kPorts = 4;
    using Order = std::array<Channel*, 5>;

    static Port port_with(const DdrParameters& p) {
        return {Bandwidth(p.port_bytes_per_cycle, kBeatBytes), p.port_bursts};
    }

    // Offers a grant to each channel, least recently served first.
    template <typename Grant> void take_turns(Order& order, Grant grant) {
        auto end = order.end();
        for (auto channel = order.begin(); channel != end;) {
            const bool stalled = stall_percent_ && random_() % 100 < stall_percent_;
            if (!stalled && grant(**channel)) {
                std::rotate(channel, channel + 1, order.end());
                --end;
            } else {
                ++channel;
            }
        }
    }

    const uint64_t stall_percent_;
    uint64_t resumption_ = 0, last_moving_ = 0;
    bool writes_held_back_ = false;
    std::mt19937_64 random_;
    Bandwidth total_;
    std::array<Port, kPorts> ports_;
    ReadChannel table_, even_, odd_, load_;
    WriteChannel store_;
    const Order channels_{&table_, &even_, &odd_, &load_, &store_};
    Order next_address_ = channels_, next_beat_ = channels_;
};
