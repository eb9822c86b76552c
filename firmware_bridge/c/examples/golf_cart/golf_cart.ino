// A golf cart's controller, for an Arduino Uno or Nano. It sends wheel odometry to edge-sa and,
// only while the cart drives itself, brakes on chosen alarms and when it is no longer watched.
// docs/frames.md has the wiring, and says what releases the brake.
#include <Arduino.h>
#include <avr/sleep.h>
#include <edge_sa_link.h>

// Inputs are pulled up, so a switch acts by closing to ground.
const uint8_t LEFT_PULSE_PIN = 2, RIGHT_PULSE_PIN = 3;
const uint8_t REVERSE_PIN = 4;     // reverse gear is selected
const uint8_t SELF_DRIVE_PIN = 5;  // the cart drives itself
const uint8_t STOP_PIN = 6;        // the cart's own planner is stopping it, or keeping it still
const uint8_t RELEASE_PIN = 7;     // the operator's button
const uint8_t BRAKE_PIN = 9;       // high brakes; not pin 13, which the boot loader blinks
const uint8_t LAMP_PIN = 13;       // an alarm, or a test alert

const float METRES_PER_PULSE = 0.01;
const float TRACK_M = 1.0;
const uint32_t BAUD = 115200;
const uint32_t ODOMETRY_US = 100000;
const uint32_t TEST_LAMP_MS = 2000;
const uint32_t ANSWER_MS = 200;       // for an acknowledgement to show in the verdicts
const uint32_t RECORDING_MS = 1000;   // for which a notice from `edge-sa record` holds
const uint32_t STANDING_MS = 300;     // without a pulse, the cart stands
const uint32_t DEAD_WHEELS_MS = 3000; // without one, a wheel is stuck or its sensor is dead
const uint16_t BRAKING_CAUSES = ESA_BIT(ESA_CAUSE_WRONG_WAY) | ESA_BIT(ESA_CAUSE_SPEED) |
                                ESA_BIT(ESA_CAUSE_TURNING) | ESA_BIT(ESA_CAUSE_OFF_ROUTE) |
                                ESA_BIT(ESA_CAUSE_SCENE);
// Without these, the monitor can't judge how the cart moves.
const uint16_t NEEDED_SENSORS = ESA_BIT(ESA_SENSOR_ODOMETRY) | ESA_BIT(ESA_SENSOR_CONTROLLER);

// Runs for a time from each start.
struct Timer {
  uint32_t started_ms, length_ms;
  void start(uint32_t ms) {
    started_ms = millis();
    length_ms = ms;
  }
  bool running() {
    if (millis() - started_ms >= length_ms) length_ms = 0;
    return length_ms > 0;
  }
};

static esa_link monitor;
static esa_odometry odometry = {{0, 0, 0, 0, NAN}, 0, NAN, NAN, NAN, 0};
static volatile int16_t left_pulses, right_pulses;
static uint32_t odometry_us;
static Timer test_lamp, answer, recording, rolling, left_watchdog, right_watchdog;
static bool braking, driving, was_pressed;

static bool closed(uint8_t pin) { return digitalRead(pin) == LOW; }
static void count_left() { left_pulses += closed(REVERSE_PIN) ? -1 : 1; }
static void count_right() { right_pulses += closed(REVERSE_PIN) ? -1 : 1; }
static void transmit(const uint8_t *bytes, uint8_t count) { Serial.write(bytes, count); }

static void send_odometry(uint32_t now_us) {
  noInterrupts();
  const int16_t left = left_pulses, right = right_pulses;
  left_pulses = right_pulses = 0;
  interrupts();
  const float distance = (left + right) * METRES_PER_PULSE / 2;
  const float turn = (right - left) * METRES_PER_PULSE / TRACK_M;
  odometry.position.x += distance * cos(odometry.yaw + turn / 2);
  odometry.position.y += distance * sin(odometry.yaw + turn / 2);
  odometry.yaw += turn;
  if (fabs(odometry.yaw) > PI) odometry.yaw -= copysign(TWO_PI, odometry.yaw);
  esa_send_odometry(&monitor, &odometry, now_us);
  if (left || right) rolling.start(STANDING_MS);
  if (left || !driving) left_watchdog.start(DEAD_WHEELS_MS);
  if (right || !driving) right_watchdog.start(DEAD_WHEELS_MS);
}

static bool calls_for_brake(const esa_verdict &verdict) {
  if (verdict.state == ESA_STATE_NO_DATA) return true;  // as blind as silence
  if (verdict.lost & NEEDED_SENSORS) return true;
  if (verdict.state != ESA_STATE_ALARM || verdict.acknowledged) return false;
  return verdict.causes & BRAKING_CAUSES;
}

void setup() {
  for (uint8_t pin = LEFT_PULSE_PIN; pin <= RELEASE_PIN; pin++) pinMode(pin, INPUT_PULLUP);
  pinMode(BRAKE_PIN, OUTPUT);
  pinMode(LAMP_PIN, OUTPUT);
  attachInterrupt(digitalPinToInterrupt(LEFT_PULSE_PIN), count_left, RISING);
  attachInterrupt(digitalPinToInterrupt(RIGHT_PULSE_PIN), count_right, RISING);
  Serial.begin(BAUD);
  esa_init(&monitor, transmit, nullptr, 0, micros());
}

void loop() {
  const uint32_t now_us = micros();
  while (Serial.available()) {
    const esa_event event = esa_receive(&monitor, Serial.read(), now_us);
    if (event == ESA_GOT_VERDICT && driving && !answer.running()) {
      braking |= calls_for_brake(monitor.verdict);
    }
    if (event == ESA_GOT_TEST) test_lamp.start(TEST_LAMP_MS);
    if (event == ESA_GOT_RECORDING) recording.start(RECORDING_MS);
  }
  if (now_us - odometry_us >= ODOMETRY_US) {
    odometry_us = now_us;
    send_odometry(now_us);
    if (!left_watchdog.running() || !right_watchdog.running()) braking = true;
  }

  const bool pressed = closed(RELEASE_PIN);
  if (pressed && !was_pressed) {  // a button that sticks releases only once
    esa_acknowledge(&monitor);
    answer.start(ANSWER_MS);
    braking = false;
  }
  was_pressed = pressed;
  const bool self_driving = closed(SELF_DRIVE_PIN);
  braking = self_driving && (braking || (monitor.silent && !recording.running()));
  digitalWrite(BRAKE_PIN, braking);

  // The cart is watched whenever it should be moving, whatever its wheels say. A recording
  // teaches the stretches in which it rolls, whoever drives it.
  const bool held = braking || closed(STOP_PIN);
  driving = self_driving && !held;
  esa_update(&monitor, recording.running() ? rolling.running() && !held : driving, now_us);

  const bool alarm = !monitor.silent && monitor.verdict.state == ESA_STATE_ALARM;
  digitalWrite(LAMP_PIN, alarm || test_lamp.running());
  sleep_mode();  // until the next interrupt, a millisecond at most
}
