"""Built-in household objects, in rough metres."""

from viewsphere.assets.builtin.kit import RUBBER, STEEL, WHITE, Kit


def chair(kit: Kit) -> None:
    x, y, seat, leg = kit.between(0.2, 0.26), kit.between(0.2, 0.25), kit.between(0.4, 0.5), kit.between(0.022, 0.034)
    top = seat + kit.between(0.38, 0.58)
    kit.box((0, 0, seat), (2 * x + 0.08, 2 * y + 0.08, kit.between(0.04, 0.08)), kit.main)
    kit.rod((x, -y, 0), (x, -y, seat), leg, kit.accent, pair=True)
    kit.rod((x, y, 0), (x, y, top), leg, kit.accent, pair=True)
    if kit.maybe():
        height = kit.between(0.5, 0.85) * (top - seat)
        kit.box((0, y - 0.01, top - height / 2 + 0.01), (2 * x, 0.04, height), kit.main)
    else:
        for share in (0.35, 0.65, 0.94):
            kit.box((0, y, seat + share * (top - seat)), (2 * x, 0.03, 0.07), kit.main)
    if kit.maybe(0.35):
        kit.box((x, 0, seat + 0.22), (0.06, 2 * y + 0.05, 0.035), kit.accent, pair=True)
        kit.rod((x, -y, seat), (x, -y, seat + 0.22), 0.9 * leg, kit.accent, pair=True)


def sofa(kit: Kit) -> None:
    seats, y, back, arm = 2 + kit.maybe(), kit.between(0.4, 0.5), kit.between(0.8, 1), kit.between(0.16, 0.28)
    width, arm_height = kit.between(0.55, 0.68), kit.between(0.42, 0.56)
    x = seats * width / 2
    kit.box((0, 0, 0.22), (2 * x, 2 * y - 0.02, 0.22), kit.main)
    kit.box((0, y - 0.08, back / 2 + 0.06), (2 * x + 0.02, 0.2, back - 0.12), kit.main)
    kit.box((x + arm / 2, 0, 0.1 + arm_height / 2), (arm, 2 * y, arm_height), kit.main, pair=True)
    if kit.maybe():
        kit.rod(
            (x + arm / 2, -y - 0.01, arm_height + 0.1),
            (x + arm / 2, y + 0.01, arm_height + 0.1),
            0.62 * arm,
            kit.main,
            True,
        )
    for number in range(seats):
        middle = (number + 0.5) * width - x
        kit.box((middle, -0.08, 0.4), (width - 0.04, 2 * y - 0.1, 0.15), kit.accent)
        kit.box((middle, y - 0.24, (back + 0.46) / 2), (width - 0.06, 0.14, back - 0.5), kit.accent)
    for side in (-1, 1):
        kit.rod((x + arm / 2, side * (y - 0.08), 0), (x + arm / 2, side * (y - 0.08), 0.12), 0.045, RUBBER, pair=True)


def bed(kit: Kit) -> None:
    x, y, head, foot = kit.between(0.5, 0.9), kit.between(0.95, 1.1), kit.between(0.85, 1.2), kit.between(0.36, 0.65)
    kit.box((0, 0, 0.28), (2 * x, 2 * y, 0.14), kit.accent)
    kit.box((0, 0, 0.43), (2 * x - 0.05, 2 * y - 0.08, 0.18), WHITE)
    kit.box((0, -0.27, 0.44), (2 * x + 0.03, 2 * y - 0.66, 0.24), kit.main)
    for end, height in ((y, head), (-y, foot)):
        kit.box((0, end, (height + 0.2) / 2), (2 * x, 0.06, height - 0.2), kit.accent)
        kit.box((x, end, (height + 0.04) / 2), (0.09, 0.09, height + 0.04), kit.accent, pair=True)
    double = x > 0.68
    kit.blob((x / 2 if double else 0, y - 0.3, 0.58), (0.32, 0.21, 0.1), WHITE, pair=double)


def tvmonitor(kit: Kit) -> None:
    x, stand, depth = kit.between(0.28, 0.38), kit.between(0.08, 0.18), kit.between(0.05, 0.28)
    z = x * kit.between(0.58, 0.8)
    middle = stand + z
    shell = [(x, y, middle + side * z) for y in (0, 0.035) for side in (-1, 1)]
    kit.body([*shell, *((0.55 * x, depth, middle + side * 0.6 * z) for side in (-1, 1))], kit.main)
    kit.box((0, 0, middle + 0.006), (2 * x - 0.05, 0.012, 2 * z - 0.06), (0.02, 0.04, 0.08))
    kit.box((0, 0.04, stand / 2 + 0.05), (0.09, 0.04, stand + 0.1), STEEL)
    if kit.maybe():
        kit.rod((0, 0.03, -0.01), (0, 0.03, 0.018), 0.5 * x, kit.accent)
    else:
        kit.box((0, 0.03, 0.005), (x, 0.22, 0.025), kit.accent)


def teapot(kit: Kit) -> None:
    girth, z, reach = kit.between(0.45, 0.55), kit.between(0.34, 0.52), kit.between(0.3, 0.42)
    kit.blob((0, 0, 0), (girth, girth, z), kit.main)
    kit.rod((0, 0, -z - 0.02), (0, 0, -0.7 * z), 0.58 * girth, kit.accent)
    kit.blob((0, 0, 0.85 * z), (0.58 * girth, 0.58 * girth, 0.11), kit.accent)
    kit.blob((0, 0, 0.85 * z + 0.16), (0.07, 0.07, 0.07), kit.accent)
    kit.rod((0, -0.7 * girth, -0.3 * z), (0, -girth - reach, 0.7 * z), kit.between(0.06, 0.09), kit.main)
    kit.ring((0, girth + 0.04, 0.04), kit.between(0.21, 0.28), 0.048, kit.accent)
