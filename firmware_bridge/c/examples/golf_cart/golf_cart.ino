// A golf cart's controller, for an Arduino Uno or Nano. It sends wheel odometry to edge-sa and,
// only while the cart drives itself, brakes on chosen alarms or when the monitor falls silent.
// docs/frames.md has the wiring, and says what releases the brake.
#include <Arduino.h>
#include <avr/sleep.h>
#include <edge_sa_link.h>

// Inputs are pulled up, so a switch acts by closing to ground.
const uint8_t LEFT_PULSE_PIN = 2, RIGHT_PULSE_PIN = 3;
const uint8_t REVERSE_PIN = 4;     // reverse gear is selected
const uint8_t SELF_DRIVE_PIN = 5;  // the cart drives itself
const uint8_t STOP_PIN = 6;        // the cart's own planner is stopping it on purpose
const uint8_t RELEASE_PIN = 7;     // the operator's button
const uint8_t BRAKE_PIN = 9;       // high brakes; not pin 13, which the boot loader blinks
const uint8_t LAMP_PIN = 13;       // an alarm, or a test alert

const float METRES_PER_PULSE = 0.01;
const float TRACK_M = 1.0;
const uint32_t BAUD = 115200;
const uint32_t ODOMETRY_US = 100000;
const uint32_t TEST_LAMP_US = 2000000;
const uint8_t BRAKING_CAUSES[] = {ESA_CAUSE_WRONG_WAY, ESA_CAUSE_SPEED, ESA_CAUSE_TURNING,
                                  ESA_CAUSE_OFF_ROUTE, ESA_CAUSE_SCENE};

static esa_link monitor;
static esa_odometry odometry = {{0, 0, 0, 0, NAN}, 0, NAN, NAN, NAN, 0};
static volatile int16_t left_pulses, right_pulses;
static uint32_t odometry_us, test_us;
static bool braking, rolling, testing, was_pressed;

static bool closed(uint8_t pin) { return digitalRead(pin) == LOW; }
static void count_left() { left_pulses += closed(REVERSE_PIN) ? -1 : 1; }
static void count_right() { right_pulses += closed(REVERSE_PIN) ? -1 : 1; }
static void transmit(const uint8_t *bytes, uint8_t count) { Serial.write(bytes, count); }

// Returns whether the wheels have turned.
static bool send_odometry(uint32_t now_us) {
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
  return left || right;
}

static bool calls_for_brake(const esa_verdict &verdict) {
  if (verdict.state == ESA_STATE_NO_DATA) return true;  // as blind as silence
  if (verdict.state != ESA_STATE_ALARM || verdict.acknowledged) return false;
  return memchr(BRAKING_CAUSES, verdict.cause, sizeof BRAKING_CAUSES) != nullptr;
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
    if (event == ESA_GOT_VERDICT && rolling && calls_for_brake(monitor.verdict)) braking = true;
    if (event == ESA_GOT_TEST) testing = true, test_us = now_us;
  }
  if (now_us - odometry_us >= ODOMETRY_US) {
    odometry_us = now_us;
    if (send_odometry(now_us)) rolling = true;
  }

  const bool pressed = closed(RELEASE_PIN);
  if (pressed && !was_pressed) {  // a button that sticks releases only once
    esa_acknowledge(&monitor);
    braking = false;
  }
  was_pressed = pressed;
  const bool self_driving = closed(SELF_DRIVE_PIN);
  braking = self_driving && (braking || monitor.silent);
  digitalWrite(BRAKE_PIN, braking);

  // From a stop that was made on purpose until the wheels turn again, the monitor stands by.
  // Otherwise it would report the standing cart's speed, and the brake would never come off.
  if (!self_driving || braking || closed(STOP_PIN)) rolling = false;
  esa_update(&monitor, rolling, now_us);

  if (now_us - test_us >= TEST_LAMP_US) testing = false;
  digitalWrite(LAMP_PIN, testing || (!monitor.silent && monitor.verdict.state == ESA_STATE_ALARM));
  sleep_mode();  // until the next interrupt, a millisecond at most
}
