"""Built-in vehicles, in rough metres."""

from viewsphere.assets.builtin.kit import GLASS, HEADLIGHT, RED, RUBBER, STEEL, WHITE, Kit


def car(kit: Kit) -> None:
    x, y, waist, wheel = kit.between(0.85, 1), kit.between(1.9, 2.4), kit.between(0.85, 1.05), kit.between(0.36, 0.46)
    roof, boot = waist + kit.between(0.45, 0.7), y * kit.between(0.55, 0.95)
    kit.body([(x, -y, 0.3), (x, y, 0.3), (x, -y, waist - 0.15), (x, -0.4 * y, waist), (x, y, waist)], kit.main)
    top = [(x - 0.2, -0.1 * y), (x - 0.2, boot - 0.4)]
    kit.body([(x - 0.04, -0.42 * y, waist - 0.02), (x - 0.04, boot, waist - 0.02), *((*p, roof) for p in top)], GLASS)
    kit.body([(a + 0.02, b, z) for a, b in top for z in (roof - 0.02, roof + 0.06)], kit.main)
    kit.rod((x - 0.06, 0.25 * y, waist - 0.02), (x - 0.2, 0.25 * y, roof), 0.06, kit.main, pair=True)
    kit.box((0.68 * x, -y, waist - 0.3), (0.4, 0.1, 0.18), HEADLIGHT, pair=True)
    kit.box((0.68 * x, y, waist - 0.2), (0.4, 0.1, 0.16), RED, pair=True)
    kit.box((0, -y, 0.5), (0.8 * x, 0.08, 0.25), RUBBER)
    for axle in (-0.62 * y, 0.6 * y):
        kit.wheels(x + 0.06, axle, wheel)


def truck(kit: Kit) -> None:
    x, y, cab, load = kit.between(1, 1.2), kit.between(2.6, 3.6), kit.between(2.1, 2.5), kit.between(1.7, 3.2)
    kit.box((0, 0, 0.7), (1.5 * x, 2 * y - 0.1, 0.3), RUBBER)
    kit.body([(x, -y, 0.55), (x, -y, 1.5), (x, 0.3 - y, cab), (x, 1.6 - y, cab), (x, 1.6 - y, 0.55)], kit.main)
    low, high = 1.55, cab - 0.12
    kit.body(
        [(x + 0.02, -y - 0.02, low), (x + 0.02, 0.22 - y, high), *((x + 0.02, 1.1 - y, z) for z in (low, high))], GLASS
    )
    kit.box((0, 0.9, (load + 0.9) / 2), (2.1 * x, 2 * y - 1.8, load - 0.9), kit.accent)
    kit.box((0.7 * x, -y, 0.95), (0.4, 0.1, 0.25), HEADLIGHT, pair=True)
    kit.box((0, -y, 1.05), (0.8 * x, 0.08, 0.55), STEEL)
    for axle in (0.9 - y, y - 0.8, *([y - 1.95] if kit.maybe() else [])):
        kit.wheels(x + 0.1, axle, 0.52)


def aeroplane(kit: Kit) -> None:
    y, girth, span, sweep = kit.between(4, 5), kit.between(0.55, 0.8), kit.between(3.6, 5), kit.between(0.1, 1.9)
    kit.blob((0, 0, 0), (girth, y, girth), kit.main)
    kit.blob((0, -0.62 * y, 0.5 * girth), (0.55 * girth, 0.9, 0.5 * girth), GLASS)

    def wing(root: float, chord: float, length: float, back: float) -> None:
        edges = [(0, root), (0, root + chord), (length, root + back), (length, root + back + 0.45 * chord)]
        kit.hull([(a, b, 0.05 * a + z) for a, b in edges for z in (-0.08, 0.08)], kit.accent, pair=True)

    wing(-1.4, kit.between(1.7, 2.4), span, sweep)
    wing(y - 1.5, 1.1, 0.4 * span, 0.6)
    fin = kit.between(1.5, 2.1)
    kit.body([(0.09, y - 1.9, 0), (0.09, y - 0.3, 0), (0.06, y - 0.5, fin), (0.06, y + 0.1, fin)], kit.accent)
    if kit.maybe(0.6):
        kit.rod((0.4 * span, 0.4 * sweep - 2, -0.3), (0.4 * span, 0.4 * sweep - 0.6, -0.3), 0.33, STEEL, pair=True)
    else:
        kit.rod((-0.9, -y, -0.9), (0.9, -y, 0.9), 0.1, RUBBER, pair=True)


def boat(kit: Kit) -> None:
    x, y, deck = kit.between(0.9, 1.3), kit.between(2.8, 3.6), kit.between(0.8, 1.1)
    rim = [(0.8 * x, y), (x, 0.2 * y), (0.75 * x, -0.5 * y), (0, -y)]
    kit.body([*((a, b, deck) for a, b in rim), *((0.4 * a, 0.8 * b, 0) for a, b in rim)], kit.main)
    kit.body([(0.88 * a, 0.93 * b, deck + z) for a, b in rim for z in (-0.1, 0.04)], (0.55, 0.38, 0.2))
    if kit.maybe():
        mast, at = deck + kit.between(3.2, 4.4), -0.2 * y
        kit.rod((0, at, deck), (0, at, mast), 0.08, STEEL)
        kit.body([(0.03, at + 0.1, deck + 0.5), (0.03, 0.85 * y, deck + 0.5), (0.03, at + 0.1, mast)], WHITE)
        kit.body([(0.03, at - 0.2, deck + 0.4), (0.03, -0.9 * y, deck + 0.3), (0.03, at - 0.2, mast - 0.5)], kit.accent)
    else:
        height, length = kit.between(0.9, 1.3), kit.between(0.6, 0.85) * y
        kit.box((0, 0.25 * y, deck + height / 2), (1.2 * x, length, height), WHITE)
        kit.box((0, 0.25 * y - 0.15, deck + 0.68 * height), (1.23 * x, length - 0.24, 0.3 * height), GLASS)
        kit.rod((0, 0.35 * y, deck + height), (0, 0.38 * y, deck + height + 0.8), 0.3, kit.accent)


def bicycle(kit: Kit) -> None:
    wheel, y, tube = kit.between(0.29, 0.36), kit.between(0.5, 0.58), kit.between(0.028, 0.038)
    tyre, rise = kit.between(0.032, 0.05), kit.between(0.46, 0.56)
    front, rear, crank, seat, head = (0, -y, 0), (0, y, 0), (0, 0.1, -0.04), (0, 0.24, rise), (0, 0.17 - y, rise)
    for hub in (front, rear):
        kit.ring(hub, wheel, tyre, RUBBER)
        for along, up in ((1, 0), (0.5, 0.87), (-0.5, 0.87)):
            kit.rod((0, hub[1] - along * wheel, -up * wheel), (0, hub[1] + along * wheel, up * wheel), 0.008, STEEL)
    for start, end in ((rear, crank), (rear, seat), (crank, seat), (crank, head), (seat, head), (head, front)):
        kit.rod(start, end, tube, kit.main)
    bar = (0.21 - y, rise + kit.between(0.1, 0.22))
    kit.rod(head, (0, *bar), 0.025, STEEL)
    kit.rod(
        (0, *bar), (kit.between(0.22, 0.32), bar[0] + kit.between(0, 0.12), bar[1] + 0.02), 0.028, kit.accent, pair=True
    )
    kit.rod(seat, (0, 0.27, rise + 0.1), 0.022, STEEL)
    kit.blob((0, 0.27, rise + 0.12), (0.085, 0.16, 0.04), kit.accent)
    kit.rod((-0.03, *crank[1:]), (0.03, *crank[1:]), 0.1, STEEL)
